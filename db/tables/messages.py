from datetime import datetime
from uuid import UUID

from sqlalchemy import ARRAY, Column, DateTime, Index
from sqlmodel import Field, SQLModel

from db.tables.columns import project_key, text, timestamp_now


class MessageRow(SQLModel, table=True):
    __tablename__ = "messages"
    __table_args__ = (Index("messages_created", "project_id", "created_at", "id"),)

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    message: str = text()
    name: str | None = text(nullable=True)
    topic: str | None = text(nullable=True)
    email: str | None = text(nullable=True)
    created_at: datetime = timestamp_now()


class SenderRow(SQLModel, table=True):
    """The times of an address's latest sends. They are stored so that all processes share one limit."""

    __tablename__ = "message_senders"

    project_id: int = project_key()
    address: str = text(primary_key=True)
    sent_at: list[datetime] = Field(sa_column=Column(ARRAY(DateTime(timezone=True)), nullable=False))
