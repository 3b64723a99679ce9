from datetime import datetime
from uuid import UUID

from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, project_key, text, timestamp_now


class ChangeRow(SQLModel, table=True):
    """A bulk change. What it did to reports is in the rows of `status_history` that have its id."""

    __tablename__ = "changes"

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    created_at: datetime = timestamp_now()
    subject: str = text()
    changed_by: str = text()
    changed: int = big_integer(default="0")
