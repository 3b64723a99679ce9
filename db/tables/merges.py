from datetime import date, datetime
from uuid import UUID

from sqlalchemy import Column, DateTime, Double, Index, func
from sqlalchemy import text as sql
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, flag, optional_timestamp, project_key, text, text_array
from db.tables.issues import issue_key


def _index(table: str, name: str, column: str) -> Index:
    """Return an index that is partial only to keep unrelated queries from using it."""
    return Index(f"{table}_{name}", "project_id", column, postgresql_where=sql(f"{column} IS NOT NULL"))


class MergeSuggestionRow(SQLModel, table=True):
    """Two issues that may be one problem. `issue_id` is the newer. The pair is hidden while either is merged away."""

    __tablename__ = "merge_suggestions"
    __table_args__ = (
        issue_key("issue_id"),
        issue_key("other_id"),
        _index("merge_suggestions", "other", "other_id"),
        _index("merge_suggestions", "score", "score"),
    )

    project_id: int = project_key()
    issue_id: UUID = Field(primary_key=True)
    other_id: UUID = Field(primary_key=True)
    score: float = Field(sa_type=Double)
    # Whether one of them was already dismissed, so that the dismissal is no answer to this suggestion.
    with_dismissed: bool
    # Whether it is a copy of a hidden pair, made for the survivor of a merge.
    inherited: bool = flag()
    # How often the judge has taken it up, and when it next may; null for never.
    attempts: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    judge_at: datetime | None = Field(sa_column=Column(DateTime(timezone=True), server_default=func.now()))


class MergeRejectionRow(SQLModel, table=True):
    """Two issues that are different problems. The ids are followed through later merges when they are read."""

    __tablename__ = "merge_rejections"
    __table_args__ = (issue_key("issue_id"), issue_key("other_id"), _index("merge_rejections", "other", "other_id"))

    project_id: int = project_key()
    issue_id: UUID = Field(primary_key=True)
    other_id: UUID = Field(primary_key=True)


class IssueMergeRow(SQLModel, table=True):
    """What it takes to undo an issue's merge. It holds no text of a report, which may be deleted meanwhile."""

    __tablename__ = "issue_merges"
    __table_args__ = (
        issue_key("issue_id"),
        Index("issue_merges_undoing", "project_id", postgresql_where=sql("undoing")),
    )

    project_id: int = project_key()
    issue_id: UUID = Field(primary_key=True)
    # The issue that it was merged into. `issues.merged_into` has the end of the chain.
    parent_id: UUID
    # The number of its event, which orders the merges.
    seq: int = big_integer()
    merged_at: datetime | None = optional_timestamp()
    rule: str = text()
    # What the parent had before it inherited from this issue.
    resolved_in_release: str | None = text(nullable=True)
    public_note: str | None = text(nullable=True)
    assignee: str | None = text(nullable=True)
    links: list[str] = text_array()
    # Whether the issue is back, and some of its reports have yet to follow.
    undoing: bool = flag()


class JudgeUsageRow(SQLModel, table=True):
    """The questions that the judge has asked in a UTC day, for all projects together."""

    __tablename__ = "judge_usage"

    day: date = Field(primary_key=True)
    questions: int
