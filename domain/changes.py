"""Bulk changes, each of which can be undone for a day."""

from datetime import datetime, timedelta
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.inputs import Choice, Input, Text

UNDO_LIFETIME = timedelta(hours=24)
MAX_LISTED_CHANGES = 100


class ChangeSubject(Choice):
    REPORTS = "reports"
    ISSUES = "issues"


class Change(BaseModel):
    id: UUID
    subject: ChangeSubject
    by: str = Field(description="The name of the key that made it.")
    at: datetime
    changed: int = Field(description="The reports or issues that it has changed so far.")


class RecentChanges(BaseModel):
    items: list[Change] = Field(description=f"Newest first, {MAX_LISTED_CHANGES} at most.")


class ChangeId(Input):
    id: Text = Field(description="The change_id of a bulk change.")


class BulkResult(BaseModel):
    updated: int = Field(0, description="The reports or issues matched, changed or not.")
    not_found: list[str] = Field([], description="The given ids that belong to nothing.")
    notes_replaced: int = Field(0, description="How many of them had another note, which this one replaced.")
    change_id: UUID | None = Field(None, description="Undoes this change for 24 hours. Null after a dry run.")


class UndoResult(BaseModel):
    restored: int = Field(description="The reports or issues that are now as they were before the change.")
    skipped: int = Field(description="Those that had been changed, deleted or restored since.")
