"""What the filters of reports and of issues share."""

from collections.abc import Mapping
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from domain.common.errors import InvalidInput
from domain.common.inputs import AsList, ListInput, Text, is_blank, parse_if_json
from domain.common.jsontext import dumps

MAX_TOOL_NAMES = 50
MAX_EXCLUSIONS = 10

ToolNames = Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_TOOL_NAMES), AsList]


class Criteria(ListInput):
    """Fields are ANDed; the values of a list are ORed."""

    @classmethod
    def filter_fields(cls) -> frozenset[str]:
        """Return the fields that select rows. A subclass that adds a page or a sort must leave those out."""
        return _field_set(cls)

    @cached_property
    def narrowed_by(self) -> frozenset[str]:
        """The names of the filter fields that have a value."""
        given = self.model_fields_set & self.filter_fields()
        return frozenset(name for name in given if getattr(self, name) is not None)

    @cached_property
    def criteria(self) -> dict[str, Any]:
        """The filter fields that have a value, under their public names."""
        values = {name: getattr(self, name) for name in sorted(self.narrowed_by)}
        if exclusions := values.pop("not_", None):
            values["not"] = [exclusion.criteria for exclusion in exclusions]
        return values

    @cached_property
    def key(self) -> bytes:
        """A key that is equal for equal filters, so that their subscribers can share work."""
        return dumps(self.criteria)


@cache
def _field_set(model: type[Criteria]) -> frozenset[str]:
    return frozenset(model.model_fields)


def exclusions_of(model: type[Criteria]) -> BeforeValidator:
    """Return the validator of a filter's `not`, which takes one object or a list of them."""

    def as_list(given: object) -> object:
        given = parse_if_json(given)
        listed = given if isinstance(given, list | tuple) else [given]
        items = [parse_if_json(item) for item in listed if not is_blank(item)]
        # Ignoring an unknown name would keep rows that were meant to be left out, also in a bulk change.
        if any(isinstance(item, Mapping) and not all(map(model.field_named, item)) for item in items):
            raise InvalidInput(f"not takes only: {', '.join(model.model_fields)}.", "not")
        return items

    return BeforeValidator(as_list)


C = TypeVar("C", bound=Criteria)


def _without_blanks(exclusions: tuple[C, ...]) -> tuple[C, ...] | None:
    return tuple(exclusion for exclusion in exclusions if exclusion.narrowed_by) or None


Exclusions = Annotated[tuple[C, ...], Field(max_length=MAX_EXCLUSIONS), AfterValidator(_without_blanks)]
