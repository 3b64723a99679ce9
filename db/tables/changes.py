from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Index, Text
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, flag, json_value, project_key, text, text_array, timestamp_now
from db.tables.issues import issue_key


class ChangeRow(SQLModel, table=True):
    """A bulk change. What it did to reports is in the rows of `status_history` that have its id."""

    __tablename__ = "changes"

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    created_at: datetime = timestamp_now()
    subject: str = text()
    changed_by: str = text()
    changed: int = big_integer(default="0")
    status: str | None = text(nullable=True)
    other_fields: list[str] = text_array()
    undone: bool = flag()


class IssueStateRow(SQLModel, table=True):
    """An issue as it was before a bulk change."""

    __tablename__ = "issue_states"
    __table_args__ = (issue_key("issue_id"), Index("issue_states_issue", "project_id", "issue_id"))

    project_id: int = project_key()
    change_id: UUID = Field(primary_key=True)
    issue_id: UUID = Field(primary_key=True)
    created_at: datetime = timestamp_now()
    # The ids of the issue's last activity, comments aside, before the change and after it.
    activity_before: int = big_integer()
    activity_after: int = big_integer()
    restored: bool = flag()
    # The project's last event before the change, if the change passed a status on to the reports.
    rewind_seq: int | None = Field(sa_type=BigInteger)
    # The fields of `IssueState` that hold no text.
    status_columns: dict[str, Any] = json_value()
    # Null if it was derived from the reports.
    title: str | None = text(nullable=True)
    resolved_in_release: str | None = text(nullable=True)
    public_note: str | None = text(nullable=True)
    assignee: str | None = text(nullable=True)
    links: list[str] = Field(sa_type=ARRAY(Text))
