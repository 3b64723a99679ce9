from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKeyConstraint, Index
from sqlmodel import Field, SQLModel

from db.tables.columns import timestamp_now


class SessionRow(SQLModel, table=True):
    """A dashboard session or sign-in link. Like a key, it is looked up before its project is known."""

    __tablename__ = "dashboard_sessions"
    __table_args__ = (
        ForeignKeyConstraint(["project_id", "key_id"], ["api_keys.project_id", "api_keys.id"], ondelete="CASCADE"),
        Index("dashboard_sessions_key", "project_id", "key_id"),
    )

    digest: bytes = Field(primary_key=True)
    project_id: int
    key_id: UUID
    created_at: datetime = timestamp_now()
    expires_at: datetime = timestamp_now()
