from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, Column, Computed, DateTime, Index, SmallInteger, Text
from sqlalchemy import text as sql
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, json_value, moment, one_of, optional_moment, project_key, text
from domain.feedback.models import Category, Severity, Status

_SEVERITY_RANK = "CASE severity WHEN 'low' THEN 1 WHEN 'medium' THEN 2 ELSE 3 END"
# ASCII punctuation becomes spaces, or the parser would keep `SEMI.AU` whole and drop what looks like a tag.
_WORDS = r"to_tsvector('simple', regexp_replace(left(description, 20000), '[!-/\x3a-@[-`{-~]+', ' ', 'g'))"


def _newest_by(name: str, *columns: Any, where: str | None = None) -> Index:
    """Serves a page under one filter straight from the index, however large the table."""
    return Index(
        f"mcp_feedback_{name}",
        "project_id",
        *columns,
        "created_at",
        "seq",
        postgresql_where=sql(where) if where else None,
    )


class FeedbackRow(SQLModel, table=True):
    __tablename__ = "mcp_feedback"
    __table_args__ = (
        one_of("mcp_feedback", "category", Category),
        one_of("mcp_feedback", "severity", Severity),
        one_of("mcp_feedback", "status", Status),
        _newest_by("created"),
        _newest_by("status", "status"),
        _newest_by("severity", "severity_rank"),
        _newest_by("category", "category"),
        _newest_by("session", "session_id"),
        _newest_by("client", "client_type"),
        _newest_by("ticker", sql("upper(ticker)"), where="ticker IS NOT NULL"),
        _newest_by("portfolio", "portfolio_name", where="portfolio_name IS NOT NULL"),
        _newest_by("tool", "tool_name", where="tool_name IS NOT NULL"),
        _newest_by("release", "release", where="release IS NOT NULL"),
        _newest_by("issue", "issue_id", where="issue_id IS NOT NULL"),
        _newest_by("kind", "category", "severity_rank", "status"),
        # GIN cannot lead with the project without an extension.
        Index("mcp_feedback_words", "words", postgresql_using="gin"),
        Index(
            "mcp_feedback_context",
            "context",
            postgresql_using="gin",
            postgresql_ops={"context": "jsonb_path_ops"},
            postgresql_where=sql("context <> '{}'"),
        ),
    )

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    seq: int = big_integer()
    created_at: datetime = moment()
    updated_at: datetime = moment()
    observed_at: datetime | None = optional_moment()
    issue_id: UUID | None = None
    category: str = text()
    severity: str = text()
    severity_rank: int = Field(sa_column=Column(SmallInteger, Computed(_SEVERITY_RANK, persisted=True), nullable=False))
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
    words: str = Field(sa_column=Column(TSVECTOR, Computed(_WORDS, persisted=True), nullable=False))


class StatusChangeRow(SQLModel, table=True):
    __tablename__ = "status_history"

    project_id: int = project_key()
    feedback_id: UUID = Field(primary_key=True)
    seq: int = big_integer(primary_key=True)
    changed_at: datetime = moment()
    changed_by: str = text()
    status: str = text()
    resolution_notes: str | None = text(nullable=True)


class FeedbackCountRow(SQLModel, table=True):
    """Changed in the transaction that changes the reports, so it always equals a recount."""

    __tablename__ = "feedback_counts"

    project_id: int = project_key()
    status: str = text(primary_key=True)
    severity: str = text(primary_key=True)
    category: str = text(primary_key=True)
    reports: int = big_integer()


class FeedbackHourRow(SQLModel, table=True):
    """The reports received in each UTC hour, kept in the same way."""

    __tablename__ = "feedback_hours"

    project_id: int = project_key()
    hour: datetime = Field(sa_column=Column(DateTime(timezone=True), primary_key=True))
    severity: str = text(primary_key=True)
    reports: int = big_integer()


class IdempotencyKeyRow(SQLModel, table=True):
    __tablename__ = "idempotency_keys"
    __table_args__ = (Index("idempotency_keys_created", "project_id", "created_at"),)

    project_id: int = project_key()
    digest: bytes = Field(primary_key=True)
    feedback_id: UUID
    created_at: datetime = moment()
