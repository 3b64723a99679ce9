from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Computed,
    ForeignKeyConstraint,
    Index,
    Integer,
    SmallInteger,
)
from sqlalchemy import text as sql
from sqlmodel import Field, SQLModel

from db.tables.columns import (
    big_integer,
    flag,
    json_value,
    one_of,
    optional_timestamp,
    project_key,
    severity_rank,
    text,
    text_array,
    timestamp_now,
)
from domain.feedback.models import Category, Severity, Status

MAY_ESCALATE = "status = 'dismissed' AND NOT dismiss_forever AND merged_into IS NULL"
_ONLY_MISTAKES = "mistake_count > 0 AND mistake_count = count"
_FILTERED_KINDS = "kind IN ('release', 'client', 'symptom', 'failure_kind', 'environment', 'last_day')"


def _index(name: str, *columns: str, where: str) -> Index:
    """Return a partial index. Its condition may always hold, and serves to keep unrelated queries from using it.

    For a small project, the planner rates any index that leads with the project as highly as the primary key.
    """
    return Index(name, "project_id", *columns, postgresql_where=sql(where))


def _array(item: Any) -> Any:
    return Field(sa_column=Column(ARRAY(item), nullable=False))


class IssueRow(SQLModel, table=True):
    """A merged issue keeps its row and its state, so that its id leads to the survivor and it can be brought back."""

    __tablename__ = "issues"
    __table_args__ = (
        one_of("issues", "category", Category),
        one_of("issues", "severity", Severity),
        one_of("issues", "status", Status),
        _index("issues_last_seen", "last_seen", "number", where="merged_into IS NULL"),
        _index("issues_count", "count", "number", where="merged_into IS NULL"),
        _index("issues_sessions", "session_count", "number", where="merged_into IS NULL"),
        _index("issues_users", "user_count", "number", where="merged_into IS NULL"),
        _index("issues_severity", "severity_rank", "last_seen", "number", where="merged_into IS NULL"),
        _index("issues_known", "last_seen", where="public_note IS NOT NULL"),
        _index("issues_merged", "merged_into", where="merged_into IS NOT NULL"),
        _index("issues_following", where="reports_following AND merged_into IS NULL"),
        _index("issues_dismiss_until", "dismiss_until", where="dismiss_until IS NOT NULL"),
        _index("issues_may_escalate", "last_seen", where=MAY_ESCALATE),
    )

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    number: int = big_integer()
    title: str = text()
    # The report that the title was taken from; null once the owner has written one.
    title_source: UUID | None = None
    tool_name: str | None = text(nullable=True)
    category: str = text()
    status: str = text()
    severity: str = text()
    severity_rank: int = severity_rank()
    count: int = big_integer()
    mistake_count: int = big_integer(default="0")
    mistake: bool = Field(sa_column=Column(Boolean, Computed(_ONLY_MISTAKES, persisted=True), nullable=False))
    session_count: int = big_integer()
    user_count: int = big_integer(default="0")
    first_seen: datetime = timestamp_now()
    last_seen: datetime = timestamp_now()
    regressed: bool = flag()
    resolved_in_release: str | None = text(nullable=True)
    public_note: str | None = text(nullable=True)
    assignee: str | None = text(nullable=True)
    links: list[str] = text_array()
    merged_into: UUID | None = None
    # `IssueState` explains these three.
    closing: dict[str, Any] | None = json_value(nullable=True)
    kept_open: bool = flag()
    propagation: dict[str, Any] | None = json_value(nullable=True)
    # Copied from the terms of `closing` while the issue is dismissed, for callers and indexes.
    dismiss_until: datetime | None = optional_timestamp()
    dismiss_forever: bool = flag()
    reports_following: bool = Field(
        sa_column=Column(Boolean, Computed("propagation IS NOT NULL", persisted=True), nullable=False)
    )


def issue_key(column: str) -> ForeignKeyConstraint:
    issues = IssueRow.__tablename__
    return ForeignKeyConstraint(["project_id", column], [f"{issues}.project_id", f"{issues}.id"], ondelete="CASCADE")


class IssueActivityRow(SQLModel, table=True):
    """A comment on an issue, or a change to it. It stays with its issue through a merge."""

    __tablename__ = "issue_activity"
    __table_args__ = (issue_key("issue_id"),)

    project_id: int = project_key()
    issue_id: UUID = Field(primary_key=True)
    id: int = big_integer(primary_key=True)
    created_at: datetime = timestamp_now()
    author: str = text()
    # The key that wrote a comment, which may delete it.
    author_key_id: UUID | None = None
    kind: str = text()
    text: str | None = text(nullable=True)


class IssueTallyRow(SQLModel, table=True):
    """An issue's report counts by session, user, release, client, symptom, kind of failure, severity and day.

    The kind `last_day` counts sessions, by the day of their last report. A sum over days then has no session twice.
    """

    __tablename__ = "issue_tallies"
    __table_args__ = (_index("issue_tallies_value", "kind", "value", "issue_id", where=_FILTERED_KINDS),)

    project_id: int = project_key()
    issue_id: UUID = Field(primary_key=True)
    kind: str = text(primary_key=True)
    value: str = text(primary_key=True)
    reports: int = big_integer()
    # For a session: its reports by day.
    days: dict[str, int] | None = json_value(nullable=True)


class PatternRow(SQLModel, table=True):
    """The reports of one issue that differ only in their values. It is deleted with the last of them."""

    __tablename__ = "patterns"
    __table_args__ = (
        _index("patterns_rules", "rules_version", where="rules_version IS NOT NULL"),
        _index("patterns_issue", "issue_id", "id", where="issue_id IS NOT NULL"),
        # GIN cannot lead with the project without an extension, so the terms are salted with it.
        Index("patterns_terms", "terms", postgresql_using="gin", postgresql_with={"gin_pending_list_limit": 512}),
    )

    project_id: int = project_key()
    # The number of the event that created it.
    id: int = big_integer(primary_key=True)
    issue_id: UUID
    key: int = big_integer()
    marks: list[int] = _array(BigInteger)
    # The rest is extracted from the source report. Deleting that report clears it and sets the version to 0.
    source_id: UUID | None = None
    rules_version: int = Field(sa_column=Column(SmallInteger, nullable=False))
    reading: bytes | None = None
    lookup_keys: list[int] = _array(BigInteger)
    terms: list[int] = _array(Integer)
    weights: list[int] = _array(SmallInteger)


class PatternKeyRow(SQLModel, table=True):
    """An inverted index from a key to its patterns, ordered so that the newest few can be read directly."""

    __tablename__ = "pattern_keys"

    project_id: int = project_key()
    key: int = big_integer(primary_key=True)
    pattern_id: int = big_integer(primary_key=True)


class PatternMemberRow(SQLModel, table=True):
    """A report's pattern, and the rule that assigned it."""

    __tablename__ = "pattern_members"
    __table_args__ = (_index("pattern_members_pattern", "pattern_id", "seq", where="pattern_id IS NOT NULL"),)

    project_id: int = project_key()
    feedback_id: UUID = Field(primary_key=True)
    seq: int = big_integer()
    pattern_id: int = big_integer()
    matched_pattern_id: int | None = Field(sa_column=Column(BigInteger))
    rules_version: int = Field(sa_column=Column(SmallInteger, nullable=False))
    rule: str = text()
