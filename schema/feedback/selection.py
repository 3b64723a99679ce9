"""Derive the columns to read from the fields that a query selects."""

from functools import lru_cache

from pydantic.alias_generators import to_snake

from domain.feedback.projection import ALL_FIELDS, JSON_FIELDS, Projection
from schema.common.context import Info
from schema.common.internals import selected_field_names


def report_projection(info: Info) -> Projection:
    """Return the projection for a field of the type `Feedback`."""
    return _projection(frozenset(selected_field_names(info)))


def page_projection(info: Info) -> Projection:
    """Return the projection for a field of the type `FeedbackConnection`."""
    return _projection(frozenset(selected_field_names(info, "nodes") | selected_field_names(info, "edges", "node")))


@lru_cache(maxsize=256)
def _projection(selected: frozenset[str]) -> Projection:
    fields = ALL_FIELDS.intersection(map(to_snake, selected))
    # Finding similar reports takes the report's own text.
    return Projection(fields | (ALL_FIELDS - JSON_FIELDS) if "similar" in selected else fields)
