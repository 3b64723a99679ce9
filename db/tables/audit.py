from datetime import datetime
from uuid import UUID

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from db.tables.columns import project_key, text, timestamp_now


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit_log"
    __table_args__ = (Index("audit_log_newest", "project_id", "created_at", "id"),)

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    created_at: datetime = timestamp_now()
    actor: str = text()
    action: str = text()
    target: str = text()
