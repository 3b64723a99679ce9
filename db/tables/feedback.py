from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, Column, Computed, DateTime, Index, Integer, Text
from sqlalchemy import text as sql
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlmodel import Field, SQLModel

from db.tables.columns import (
    big_integer,
    environment_key,
    json_value,
    one_of,
    optional_timestamp,
    project_key,
    severity_rank,
    text,
    timestamp_now,
)
from domain.calls.duplicates import SPAN_SOURCE
from domain.feedback.models import Category, Severity, Status

_CONTENT_BYTES = """
    octet_length(description) + octet_length(context::text)
    + coalesce(octet_length(observed_value::text), 0) + coalesce(octet_length(expected_value::text), 0)
"""
_LEXEMES = "array_to_tsvector(array_remove(string_to_array(terms, ' '), ''))"
# This is always true. Only a query that repeats it can use the partial index `mcp_feedback_issue_status`, so the
# planner never picks that index for a query that needs an issue's reports in order.
ISSUE_STATUS_INDEXED = "content_bytes >= 0"
IS_FROM_SPAN = f"context ->> 'source' = '{SPAN_SOURCE}'"

# In the counter tables, the rows with this environment count every report. An environment's rows count its own again.
ALL_ENVIRONMENTS = ""


def _list_index(name: str, *columns: Any, where: str | None = None, **options: Any) -> Index:
    """Return an index that has the rows of one filter in list order, so that a page needs no sort."""
    return Index(
        f"mcp_feedback_{name}",
        "project_id",
        *columns,
        "created_at",
        "seq",
        postgresql_where=sql(where) if where else None,
        **options,
    )


class FeedbackRow(SQLModel, table=True):
    __tablename__ = "mcp_feedback"
    __table_args__ = (
        one_of("mcp_feedback", "category", Category),
        one_of("mcp_feedback", "severity", Severity),
        one_of("mcp_feedback", "status", Status),
        _list_index("created"),
        _list_index("status", "status"),
        _list_index("severity", "severity_rank"),
        _list_index("category", "category"),
        _list_index("session", "session_id"),
        _list_index("client", "client_type"),
        _list_index("ticker", sql("upper(ticker)"), where="ticker IS NOT NULL"),
        _list_index("portfolio", "portfolio_name", where="portfolio_name IS NOT NULL"),
        # This is no partial index, because the planner would then ignore the statistics of its expression.
        _list_index("tool", sql("bare_tool_name(tool_name)"), postgresql_include=["tool_name"]),
        _list_index("symptom", "problem_symptom", where="problem_symptom IS NOT NULL"),
        _list_index("problem_key", "problem_key", where="problem_key IS NOT NULL"),
        _list_index("release", "release", where="release IS NOT NULL"),
        _list_index("failure", "failure_kind", where="failure_kind IS NOT NULL"),
        _list_index("issue", "issue_id", where="issue_id IS NOT NULL"),
        Index(
            "mcp_feedback_issue_status",
            "project_id",
            "issue_id",
            "status",
            postgresql_where=sql(f"issue_id IS NOT NULL AND {ISSUE_STATUS_INDEXED}"),
        ),
        _list_index("user", "user_hash", where="user_hash IS NOT NULL"),
        _list_index("key", "key_id", where="key_id IS NOT NULL"),
        Index(
            "mcp_feedback_wishes",
            "project_id",
            "issue_id",
            "session_id",
            postgresql_where=sql("problem_symptom = 'unsupported'"),
        ),
        Index("mcp_feedback_from_span", "project_id", "observed_at", postgresql_where=sql(IS_FROM_SPAN)),
        _list_index("kind", "category", "severity_rank", "status"),
        _list_index(
            "environment", "environment", "category", "severity_rank", "status", where="environment IS NOT NULL"
        ),
    )

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    seq: int = big_integer()
    created_at: datetime = timestamp_now()
    updated_at: datetime = timestamp_now()
    observed_at: datetime | None = optional_timestamp()
    issue_id: UUID | None = None
    key_id: UUID | None = None
    category: str = text()
    severity: str = text()
    severity_rank: int = severity_rank()
    status: str = text()
    session_id: str = text()
    client_type: str = text()
    ticker: str | None = text(nullable=True)
    portfolio_name: str | None = text(nullable=True)
    tool_name: str | None = text(nullable=True)
    release: str | None = text(nullable=True)
    description: str = text()
    observed_value: Any = json_value(nullable=True)
    expected_value: Any = json_value(nullable=True)
    context: dict[str, Any] = json_value()
    repairs: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    resolution_notes: str | None = text(nullable=True)
    problem_summary: str | None = text(nullable=True)
    problem_subject: str | None = text(nullable=True)
    problem_symptom: str | None = text(nullable=True)
    problem_key: str | None = text(nullable=True)
    failure_kind: str | None = text(nullable=True)
    stack: Any = json_value(nullable=True)
    argument_types: Any = json_value(nullable=True)
    user_hash: str | None = text(nullable=True)
    environment: str | None = text(nullable=True)
    content_bytes: int = Field(sa_column=Column(Integer, Computed(_CONTENT_BYTES, persisted=True), nullable=False))


class SearchEntryRow(SQLModel, table=True):
    """A report's search terms. They have their own table, or each change of status would rewrite their GIN entries."""

    __tablename__ = "feedback_search"
    __table_args__ = (
        # GIN cannot lead with the project without an extension. The insert that fills the pending list has to flush
        # it, under the log's lock, so the list is short.
        Index(
            "feedback_search_lexemes",
            "lexemes",
            postgresql_using="gin",
            postgresql_with={"gin_pending_list_limit": 1024},
        ),
    )

    project_id: int = project_key()
    feedback_id: UUID = Field(primary_key=True)
    terms: str = text()
    lexemes: str = Field(sa_column=Column(TSVECTOR, Computed(_LEXEMES, persisted=True), nullable=False))


class StatusChangeRow(SQLModel, table=True):
    __tablename__ = "status_history"
    __table_args__ = (
        Index(
            "status_history_change",
            "project_id",
            "change_id",
            "feedback_id",
            postgresql_where=sql("change_id IS NOT NULL"),
        ),
    )

    project_id: int = project_key()
    feedback_id: UUID = Field(primary_key=True)
    seq: int = big_integer(primary_key=True)
    changed_at: datetime = timestamp_now()
    changed_by: str = text()
    status: str = text()
    resolution_notes: str | None = text(nullable=True)
    change_id: UUID | None = None
    # Whether the status came from the report's issue.
    with_issue: bool = Field(default=False, sa_column_kwargs={"server_default": "false"})


class FeedbackCountRow(SQLModel, table=True):
    """The number of reports of one status, severity and category, updated in the statement that changes them."""

    __tablename__ = "feedback_counts"

    project_id: int = project_key()
    environment: str = environment_key()
    status: str = text(primary_key=True)
    severity: str = text(primary_key=True)
    category: str = text(primary_key=True)
    reports: int = big_integer()
    # How many of those are agents' mistakes.
    mistakes: int = big_integer(default="0")


class FeedbackHourRow(SQLModel, table=True):
    """The number of reports of one severity received in a UTC hour, updated like `FeedbackCountRow`."""

    __tablename__ = "feedback_hours"

    project_id: int = project_key()
    environment: str = environment_key()
    hour: datetime = Field(sa_column=Column(DateTime(timezone=True), primary_key=True))
    severity: str = text(primary_key=True)
    reports: int = big_integer()


class IdempotencyKeyRow(SQLModel, table=True):
    __tablename__ = "idempotency_keys"
    __table_args__ = (Index("idempotency_keys_created", "project_id", "created_at"),)

    project_id: int = project_key()
    digest: bytes = Field(primary_key=True)
    feedback_id: UUID
    # The API key that sent the report, and a hash of what it sent. A row from before migration 0028 has neither.
    key_id: UUID | None = None
    content_digest: bytes | None = None
    created_at: datetime = timestamp_now()
