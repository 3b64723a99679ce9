from datetime import datetime
from uuid import UUID

from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, one_of, project_key, text, timestamp_now
from domain.feedback.events import EventKind

NEW_EPOCH = "floor(random() * 1e15)"


class EventHeadRow(SQLModel, table=True):
    """A project's event counter. Every writer locks this row first and holds it until commit."""

    __tablename__ = "event_heads"

    project_id: int = project_key()
    epoch: int = big_integer()
    last_seq: int = big_integer(default="0")
    pruned_through: int = big_integer(default="0")


class EventRow(SQLModel, table=True):
    """A change to a report. It holds none of the report's text, so a deletion can leave the log as it is."""

    __tablename__ = "events"
    __table_args__ = (one_of("events", "kind", EventKind),)

    project_id: int = project_key()
    seq: int = big_integer(primary_key=True)
    created_at: datetime = timestamp_now()
    feedback_id: UUID
    imported: bool = Field(sa_column_kwargs={"server_default": "false"})
    kind: str = text()
    status_before: str | None = text(nullable=True)
    status_after: str | None = text(nullable=True)


class EventReaderRow(SQLModel, table=True):
    """A background job's position in the log."""

    __tablename__ = "event_readers"

    project_id: int = project_key()
    name: str = text(primary_key=True)
    read_through: int = big_integer(default="0")
