"""What bulk changes to reports and issues share: their selection, their result and their undo."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, ClassVar, NamedTuple, Self, cast
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.fields import Marker
from domain.common.filters import Criteria
from domain.common.identifiers import as_uuid
from domain.common.inputs import MAX_SHORT_TEXT, AsList, Choice, Id, Input, Text, items_of, parse_if_json
from domain.feedback.models import Status
from domain.feedback.repairs import storable

UNDO_LIFETIME = timedelta(hours=24)
MAX_LISTED_CHANGES = 100
MAX_BULK_IDS = 1000

Ids = Annotated[tuple[Id, ...], Field(min_length=1, max_length=MAX_BULK_IDS), AsList]


class BulkChange(Input):
    """A change to many rows, which may be chosen by a `filter`."""

    filter_model: ClassVar[type[Criteria]]

    @model_validator(mode="before")
    @classmethod
    def _drop_no_criterion(cls, given: object) -> object:
        """Refuse what lenient parsing would drop, since the change would then reach more rows than were meant."""
        if not isinstance(given, Mapping):
            return given
        fields, model = _by_field(cls, given), cls.filter_model
        for spelling in given:
            if not cls.field_named(spelling) and (fields.get("filter") or model.field_named(spelling)):
                name = storable(spelling[:MAX_SHORT_TEXT])
                raise InvalidInput(f"A bulk change has no field {name!r}. Criteria belong inside filter.", "filter")
        if not isinstance(criteria := parse_if_json(fields.get("filter")), Mapping):
            return given
        filter = model.parse(criteria)
        _refuse_blanks(filter, criteria)
        return {key: value for key, value in given.items() if cls.field_named(key) != "filter"} | {"filter": filter}


class BulkSelection(BulkChange):
    """The rows of a bulk change. A subclass adds the `filter`."""

    ids: Ids | None = Field(None, description=f"Those to change, {MAX_BULK_IDS:,} at most.")
    exclude_ids: Annotated[tuple[Id, ...], Field(max_length=MAX_BULK_IDS), AsList] = Field(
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


class BulkEdit(BulkSelection):
    """A bulk change that sets fields, and can be undone."""

    expected_statuses: Annotated[tuple[Status, ...], Field(max_length=MAX_BULK_IDS), AsList] | None = Field(
        None, description="Each id's status as you read it. One that has changed is left alone."
    )

    @model_validator(mode="after")
    def _require_a_status_for_each_id(self) -> Self:
        if self.expected_statuses is not None and len(self.expected_statuses) != len(self.ids or ()):
            raise InvalidInput("expected_statuses must have one status for each of the ids.", "expected_statuses")
        return self

    def expected_by_id(self) -> dict[UUID, Status]:
        return dict(zip(map(as_uuid, self.ids or ()), self.expected_statuses or (), strict=False))


class Edit(NamedTuple):
    """What a change sets. It holds no text, so erasure need not reach it."""

    status: Status | None
    other_fields: list[str]


def _refuse_blanks(filter: Criteria, given: Mapping[str, object]) -> None:
    """Refuse each part of `given` that did not get into the filter that was parsed from it."""
    if not given:
        raise InvalidInput("filter must narrow the change by at least one field.", "filter")
    for name, value in _by_field(type(filter), given).items():
        parsed = getattr(filter, "not_" if name == "not" else name)
        items = items_of(value)
        if parsed is None or (isinstance(parsed, tuple) and len(parsed) < len(items)):
            raise blank_criterion(name)
        if name == "not":
            for exclusion, item in zip(parsed, items, strict=True):
                _refuse_blanks(exclusion, cast(Mapping[str, object], parse_if_json(item)))


def blank_criterion(name: str) -> InvalidInput:
    advice = "Ignoring it could change more than you meant, so give it a value or leave it out."
    return InvalidInput(f"The filter's {name} is blank, or has a blank part. {advice}", name)


def _by_field(model: type[Input], given: Mapping[str, object]) -> dict[str, object]:
    """Key the known values by their fields' names, and refuse two spellings of a name with different values."""
    fields: dict[str, object] = {}
    for spelling, value in given.items():
        if (name := model.field_named(spelling)) and fields.setdefault(name, value) != value:
            raise InvalidInput(f"{name} is given twice, with different values.", name)
    return fields


class ChangeSubject(Choice):
    """What a bulk change was made to."""

    REPORTS = "reports", "Reports."
    ISSUES = "issues", "Issues, and their reports."


class Change(BaseModel):
    """A bulk change that can be undone."""

    id: UUID = Field(description="What `undoChange` takes.")
    subject: ChangeSubject = Field(description="What it was made to.")
    by: str = Field(description="The name of the key that made it.")
    at: datetime = Field(description="When it began.")
    changed: int = Field(description="The reports or issues that it has changed so far.")
    status: Status | None = Field(description="The status that it set, if any.")
    other_fields: list[str] = Field(description="The names of the other fields that it set.")
    example_id: UUID | None = Field(description="One of the reports or issues that it changed.")
    undone: bool = Field(description="Whether an undo has restored all that it could.")


class ChangeId(Input):
    id: Id = Field(description="The change_id of a bulk change.")


class BulkResult(BaseModel):
    """What a bulk change did."""

    updated: int = Field(0, description="The reports or issues matched, changed or not.")
    changed: int = Field(0, description="Those that it altered. Zero after a dry run.")
    conflicts: list[UUID] = Field([], description="Those left alone for an unexpected status.")
    not_found: list[Annotated[str, Marker.ID]] = Field([], description="The given ids that belong to nothing.")
    notes_replaced: int = Field(0, description="How many of them had another note, which this one replaced.")
    change_id: UUID | None = Field(None, description="Undoes this change for 24 hours. Null after a dry run.")


class UndoResult(BaseModel):
    """What an undo did."""

    restored: int = Field(description="The reports or issues that are now as they were before the change.")
    skipped: int = Field(description="Those that had been changed, deleted or restored since.")
