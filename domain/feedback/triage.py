"""The owner's changes to reports."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.inputs import MAX_SHORT_TEXT, AsList, Input, LongText, Text, parse_if_json
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Status
from domain.feedback.repairs import storable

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


class BulkChange(Input):
    """A change to many reports, which may be chosen by a `filter`."""

    @model_validator(mode="before")
    @classmethod
    def _drop_no_criterion(cls, given: object) -> object:
        """Refuse what lenient parsing would drop, since the change would then reach more reports than were meant."""
        if not isinstance(given, Mapping):
            return given
        fields = _by_field(cls, given)
        for spelling in given:
            if not cls.field_named(spelling) and (fields.get("filter") or FeedbackFilter.field_named(spelling)):
                name = storable(spelling[:MAX_SHORT_TEXT])
                raise InvalidInput(f"A bulk change has no field {name!r}. Criteria belong inside filter.", "filter")
        if not isinstance(criteria := parse_if_json(fields.get("filter")), Mapping):
            return given
        if not all(map(FeedbackFilter.field_named, criteria)):
            raise InvalidInput(f"filter takes only: {', '.join(FeedbackFilter.model_fields)}.", "filter")
        filter = FeedbackFilter.parse(_by_field(FeedbackFilter, criteria))
        if not filter.narrowed_by:
            raise InvalidInput("filter must narrow the reports by at least one field.", "filter")
        return {key: value for key, value in given.items() if cls.field_named(key) != "filter"} | {"filter": filter}


class BulkUpdate(FeedbackUpdate, BulkChange):
    """Takes `ids` or a `filter`."""

    status: Status = Field(description="The status for all of them.")
    ids: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_BULK_IDS), AsList] | None = Field(
        None, description=f"The reports to change, {MAX_BULK_IDS:,} at most."
    )
    filter: FeedbackFilter | None = Field(None, description="In place of ids: every report that matches.")
    up_to: Text | None = Field(None, description="A stream cursor. Reports that arrived after it are left alone.")

    @model_validator(mode="after")
    def _require_ids_or_filter(self) -> Self:
        if (self.ids is None) == (self.filter is None):
            raise InvalidInput("Give either ids or a filter.", "ids")
        return self


def _by_field(model: type[Input], given: Mapping[str, object]) -> dict[str, object]:
    """Key the known values by their fields' names, and refuse two spellings of a name with different values."""
    fields: dict[str, object] = {}
    for spelling, value in given.items():
        if (name := model.field_named(spelling)) and fields.setdefault(name, value) != value:
            raise InvalidInput(f"{name} is given twice, with different values.", name)
    return fields


class BulkResult(BaseModel):
    updated: int = Field(description="The reports matched, changed or not.")
    not_found: list[str]
