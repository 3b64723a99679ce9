"""The owner's changes to reports."""

from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.inputs import AsList, Input, LongText, Text
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Status

MAX_BULK_IDS = 1000
# The most reports that one transaction may change, so that none holds a project's lock for long.
CHUNK_SIZE = 1000
SYSTEM = "system"


class FeedbackUpdate(Input):
    """An omitted field is kept."""

    clearable: ClassVar[frozenset[str]] = frozenset({"resolution_notes"})
    reject_typos: ClassVar[bool] = True

    status: Status | None = Field(None, description="Any status may follow any other.")
    resolution_notes: LongText | None = Field(None, description="What was done. Null or empty clears the note.")

    @property
    def sets_notes(self) -> bool:
        return "resolution_notes" in self.model_fields_set


class BulkUpdate(FeedbackUpdate):
    """Takes `ids` or a `filter`."""

    status: Status = Field(description="The status for all of them.")
    ids: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_BULK_IDS), AsList] | None = Field(
        None, description=f"The reports to change, {MAX_BULK_IDS:,} at most."
    )
    filter: FeedbackFilter | None = Field(None, description="In place of ids: every report that matches.")
    up_to: Text | None = Field(None, description="A stream cursor. Reports that arrived after it are left alone.")

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_criteria(cls, given: object) -> object:
        # Ignoring a misspelt criterion would change more reports than were meant.
        criteria = given.get("filter") if isinstance(given, dict) else None
        if isinstance(criteria, dict) and not all(map(FeedbackFilter.field_named, criteria)):
            raise InvalidInput(f"filter takes only: {', '.join(FeedbackFilter.model_fields)}.", "filter")
        return given

    @model_validator(mode="after")
    def _require_ids_or_filter(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise InvalidInput("Give either ids or a filter.", "ids")
        if self.filter is not None and not self.filter.narrowed_by:
            raise InvalidInput("filter must narrow the reports by at least one field that is not blank.", "filter")
        return self


class BulkResult(BaseModel):
    updated: int = Field(description="The reports matched, changed or not.")
    not_found: list[str]
