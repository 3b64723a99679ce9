"""Compile a selection of a report's fields into what the database is asked for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic.alias_generators import to_camel

from domain.feedback.projection import (
    MAX_KEY_LENGTH,
    PUBLIC_FIELDS,
    TYPE_NAME,
    JsonProjection,
    Projection,
    ReportForm,
)
from schema.common.context import Info, planned
from schema.common.internals import Selection, selections

_COLUMNS = {to_camel(name): name for name in PUBLIC_FIELDS} | {TYPE_NAME: TYPE_NAME}
# A stack's frames have a selection of their own, which Postgres would not apply.
_LEAF_COLUMNS = _COLUMNS.keys() - {"stack"}
# The columns from which a report's other fields are worked out.
_COMPUTED_FROM = {
    "similar": ["description"],
    "differences": ["observedValue", "expectedValue"],
    "callsBefore": ["sessionId", "context"],
}


class PagePlan(NamedTuple):
    projection: ReportForm[Any]
    with_total: bool
    with_position: bool


@planned
def report_projection(info: Info) -> Projection:
    """Return the projection for a field of the type `Feedback`."""
    return _model_projection(selections(info))


@planned
def page_plan(info: Info) -> PagePlan:
    """Return the plan for a field of the type `FeedbackConnection`."""
    names = _names(selections(info))
    return PagePlan(_page_projection(info), "totalCount" in names, "streamCursor" in names)


def _page_projection(info: Info) -> ReportForm[Any]:
    """Have Postgres write the reports, if they are selected in one way only and nothing but their columns is."""
    found = [*selections(info, "nodes"), *selections(info, "edges", "node")]
    first = found[0] if found else ()
    if all(each == first for each in found) and _is_columns(first):
        return JsonProjection(tuple((key, _COLUMNS[name]) for key, name in first), enum_names=True)
    return _model_projection(found)


def _is_columns(selection: Selection) -> bool:
    # Aliases could otherwise have Postgres repeat a large value, before any limit on bytes applies.
    is_distinct = len(_names([selection])) == len(selection)
    return is_distinct and all(name in _LEAF_COLUMNS and len(key) <= MAX_KEY_LENGTH for key, name in selection)


def _names(found: Sequence[Selection]) -> set[str]:
    return {name for selection in found for _, name in selection}


def _model_projection(found: Sequence[Selection]) -> Projection:
    names = _names(found)
    names.update(*(needed for name, needed in _COMPUTED_FROM.items() if name in names))
    return Projection(frozenset(PUBLIC_FIELDS).intersection(map(_COLUMNS.get, names)))
