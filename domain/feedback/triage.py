"""The owner's changes to reports."""

from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from domain.changes import BulkEdit, BulkSelection, Edit
from domain.common.errors import InvalidInput
from domain.common.fields import Marker
from domain.common.filters import Criteria
from domain.common.inputs import Input, LongText, StrictInput
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import FeedbackId, Status

# The most reports that one transaction may change, so that none holds a project's lock for long.
CHUNK_SIZE = 1000
# The authors that a history names for changes that no key made.
SYSTEM = "system"
IMPORT = "import"


class FeedbackUpdate(Input):
    """An omitted field is kept."""

    clearable: ClassVar[frozenset[str]] = frozenset({"resolution_notes", "expected_notes"})
    reject_typos: ClassVar[bool] = True

    status: Status | None = Field(None, description="Any status may follow any other.")
    resolution_notes: LongText | None = Field(None, description="What was done. Null or empty clears the note.")
    expected_notes: LongText | None = Field(
        None, description="The note as you last read it, empty for none. If it has changed since, nothing changes."
    )

    @property
    def sets_notes(self) -> bool:
        return "resolution_notes" in self.model_fields_set


class SingleUpdate(FeedbackUpdate, FeedbackId):
    pass


def check_expected_note(update: Input, field: str, stored: str | None, written: str | None) -> None:
    """Refuse an update whose sender has not seen the stored note. A repeat of an update that succeeded passes."""
    # Browsers change line endings.
    lines, expected, new = ((note or "").splitlines() for note in (stored, getattr(update, field), written))
    if field in update.model_fields_set and lines != expected and not (lines and lines == new):
        raise InvalidInput("The note has been changed since you read it. Nothing was changed.", field)


class BulkUpdate(FeedbackUpdate, BulkEdit):
    """Takes `ids` or a `filter`, and a status, a note or both."""

    filter_model: ClassVar[type[Criteria]] = FeedbackFilter

    filter: FeedbackFilter | None = Field(None, description="In place of ids: every report that matches.")

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        if self.status is None and not self.sets_notes:
            raise InvalidInput("status is required, unless you set only the note.", "status")
        self.require_single_id("expected_notes")
        return self

    def as_edit(self) -> Edit:
        return Edit(self.status, ["resolution_notes"] if self.sets_notes else [])


class BulkDeletion(BulkSelection, StrictInput):
    """Takes `ids` or a `filter`."""

    filter_model: ClassVar[type[Criteria]] = FeedbackFilter

    filter: FeedbackFilter | None = Field(None, description="In place of ids: every report that matches.")


class DeletionResult(BaseModel):
    """What a bulk deletion did, or in a dry run would do."""

    deleted: int = Field(description="The number of reports.")
    not_found: list[Annotated[str, Marker.ID]] = Field(description="The given ids that belong to no report.")
