"""A change to many issues."""

from collections.abc import Sequence
from typing import ClassVar, Self
from uuid import UUID

from pydantic import Field, model_validator

from domain.changes import BulkEdit, Edit
from domain.common.errors import InvalidInput
from domain.common.filters import Criteria
from domain.issues.models import IssueFields, IssueFilter

# An issue's texts are short, so this many stay near the size of a chunk of reports.
ISSUES_PER_CHUNK = 100


def issue_chunks(ids: Sequence[UUID]) -> list[list[UUID]]:
    return [list(ids[start : start + ISSUES_PER_CHUNK]) for start in range(0, len(ids), ISSUES_PER_CHUNK)]


class IssueBulkUpdate(IssueFields, BulkEdit):
    """Takes `ids` or a `filter`, and at least one field to change. An omitted field is kept."""

    filter_model: ClassVar[type[Criteria]] = IssueFilter

    filter: IssueFilter | None = Field(None, description="In place of ids: every issue that matches.")

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        if not self.model_fields_set & IssueFields.model_fields.keys() - {"expected_public_note"}:
            raise InvalidInput("status is required, unless you set another field.", "status")
        for field in ("title", "links", "expected_public_note"):
            self.require_single_id(field)
        return self

    def as_edit(self) -> Edit:
        return Edit(self.new_status, list(self.given_values()))
