from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import Index
from sqlalchemy import text as sql
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, json_value, one_of, project_key, text, timestamp_now
from domain.feedback.events import EventKind
from domain.issues.activity import IssueEventKind

NEW_EPOCH = "floor(random() * 1e15)"


class EventHeadRow(SQLModel, table=True):
    """A project's event counter. A writer locks this row to append an event, and holds it until commit."""

    __tablename__ = "event_heads"

    project_id: int = project_key()
    epoch: int = big_integer()
    last_seq: int = big_integer(default="0")
    pruned_through: int = big_integer(default="0")


class EventRow(SQLModel, table=True):
    """A change to a report or to an issue. It holds no text of a report, so a deletion can leave the log as it is."""

    __tablename__ = "events"
    __table_args__ = (
        one_of("events", "kind", dict.fromkeys([*EventKind, *IssueEventKind])),
        Index("events_issues", "project_id", "seq", postgresql_where=sql("issue_id IS NOT NULL")),
    )

    project_id: int = project_key()
    seq: int = big_integer(primary_key=True)
    created_at: datetime = timestamp_now()
    # An event has either this or `issue_id`.
    feedback_id: UUID | None = None
    imported: bool = Field(sa_column_kwargs={"server_default": "false"})
    kind: str = text()
    status_before: str | None = text(nullable=True)
    status_after: str | None = text(nullable=True)
    issue_id: UUID | None = None
    # A few of the issue's columns, for filters to match.
    issue_before: dict[str, Any] | None = json_value(nullable=True)
    issue_after: dict[str, Any] | None = json_value(nullable=True)


class EventReaderRow(SQLModel, table=True):
    """A background job's position in the log."""

    __tablename__ = "event_readers"

    project_id: int = project_key()
    name: str = text(primary_key=True)
    read_through: int = big_integer(default="0")
