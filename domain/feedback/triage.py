"""The owner's changes to reports."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.filters import Criteria
from domain.common.inputs import MAX_SHORT_TEXT, AsList, Input, LongText, Text, parse_if_json
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Status
from domain.feedback.repairs import storable

MAX_BULK_IDS = 1000
# The most reports that one transaction may change, so that none holds a project's lock for long.
CHUNK_SIZE = 1000
# What stands in a history in place of a key's name.
SYSTEM = "system"
IMPORT = "import"

Ids = Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_BULK_IDS), AsList]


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


def check_expected_note(update: Input, field: str, stored: str | None, written: str | None) -> None:
    """Refuse an update whose sender has not seen the stored note. A repeat of an update that succeeded passes."""
    # Browsers change line endings.
    lines, expected, new = ((note or "").splitlines() for note in (stored, getattr(update, field), written))
    if field in update.model_fields_set and lines != expected and not (lines and lines == new):
        raise InvalidInput("The note has been changed since you read it. Nothing was changed.", field)


class BulkChange(Input):
    """A change to many rows, which may be chosen by a `filter`."""

    filter_model: ClassVar[type[Criteria]] = FeedbackFilter

    @model_validator(mode="before")
    @classmethod
    def _drop_no_criterion(cls, given: object) -> object:
        """Refuse what lenient parsing would drop, since the change would then reach more reports than were meant."""
        if not isinstance(given, Mapping):
            return given
        fields, model = _by_field(cls, given), cls.filter_model
        for spelling in given:
            if not cls.field_named(spelling) and (fields.get("filter") or model.field_named(spelling)):
                name = storable(spelling[:MAX_SHORT_TEXT])
                raise InvalidInput(f"A bulk change has no field {name!r}. Criteria belong inside filter.", "filter")
        if not isinstance(criteria := parse_if_json(fields.get("filter")), Mapping):
            return given
        if not all(map(model.field_named, criteria)):
            names = ", ".join(field.alias or name for name, field in model.model_fields.items())
            raise InvalidInput(f"filter takes only: {names}.", "filter")
        filter = model.parse(_by_field(model, criteria))
        if not filter.narrowed_by:
            raise InvalidInput("filter must narrow the change by at least one field.", "filter")
        return {key: value for key, value in given.items() if cls.field_named(key) != "filter"} | {"filter": filter}


class BulkSelection(BulkChange):
    """The rows of a bulk change. A subclass adds the `filter`."""

    ids: Ids | None = Field(None, description=f"Those to change, {MAX_BULK_IDS:,} at most.")
    exclude_ids: Annotated[tuple[Text, ...], Field(max_length=MAX_BULK_IDS), AsList] = Field(
        (), description=f"Matches to leave alone, {MAX_BULK_IDS:,} at most."
    )
    up_to: Text | None = Field(None, description="A stream cursor. What arrived after it is left alone.")
    expected_count: int | None = Field(None, ge=0, description="If another number match, nothing changes.")
    dry_run: bool = Field(False, description="Change nothing, and answer with the counts that the change would give.")

    @model_validator(mode="after")
    def _require_ids_or_filter(self) -> Self:
        if len(self.model_fields_set & {"ids", "filter"}) != 1:
            raise InvalidInput("Give either ids or a filter.", "ids")
        return self

    def require_single_id(self, field: str) -> None:
        if field in self.model_fields_set and len(self.ids or ()) != 1:
            raise InvalidInput(f"{field} goes with exactly one id.", field)


class BulkUpdate(FeedbackUpdate, BulkSelection):
    """Takes `ids` or a `filter`, and a status, a note or both."""

    filter: FeedbackFilter | None = Field(None, description="In place of ids: every report that matches.")

    @model_validator(mode="after")
    def _require_a_change(self) -> Self:
        if self.status is None and not self.sets_notes:
            raise InvalidInput("status is required, unless you set only the note.", "status")
        self.require_single_id("expected_notes")
        return self


def _by_field(model: type[Input], given: Mapping[str, object]) -> dict[str, object]:
    """Key the known values by their fields' names, and refuse two spellings of a name with different values."""
    fields: dict[str, object] = {}
    for spelling, value in given.items():
        if (name := model.field_named(spelling)) and fields.setdefault(name, value) != value:
            raise InvalidInput(f"{name} is given twice, with different values.", name)
    return fields
