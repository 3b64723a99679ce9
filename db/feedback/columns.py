"""The select list for each form of a report, for hand-written SQL, and the conversion of its rows."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Generic, NamedTuple

from psycopg.sql import Identifier
from sqlalchemy import DateTime, create_engine
from sqlalchemy.orm import class_mapper

from db.tables.feedback import FeedbackRow
from domain.feedback.models import Feedback
from domain.feedback.projection import TYPE_NAME, FeedbackJson, JsonProjection, Projection, Report, ReportForm

REPORTS = class_mapper(FeedbackRow, configure=False).local_table
DIALECT = create_engine("postgresql+psycopg://").dialect

KEY_COLUMNS = "f.severity_rank, f.created_at, f.seq"

_ENUMS = frozenset({"category", "severity", "status", "problem_symptom", "failure_kind"})
# The fields that can be long, and what a model holds where one was not read.
_UNREAD: dict[str, object] = {
    "description": "",
    "resolution_notes": None,
    "observed_value": None,
    "expected_value": None,
    "context": {},
    "stack": None,
    "argument_types": None,
}


class Columns(NamedTuple, Generic[Report]):
    """A select list on `mcp_feedback f`, and the function that converts its values."""

    sql: str
    to_feedback: Callable[[Sequence[Any]], Report]


def columns_of(form: ReportForm[Report]) -> Columns[Report]:
    return _json_columns(form) if isinstance(form, JsonProjection) else _model_columns(form)


@lru_cache(maxsize=256)
def _model_columns(projection: Projection) -> Columns[Any]:
    """The list starts with the id."""
    names = [name for name in Feedback.model_fields if name in projection.fields or name not in _UNREAD]
    expressions = {name: f"f.{name}" for name in names}
    if projection.description_length is not None:
        expressions["description"] = f"substr(f.description, 1, {projection.description_length:d}) AS description"
    return Columns(
        ", ".join(expressions.values()),
        lambda row: Feedback.model_validate(_UNREAD | dict(zip(expressions, row, strict=True))),
    )


@lru_cache(maxsize=256)
def _json_columns(projection: JsonProjection) -> Columns[Any]:
    members = ", ".join(
        f"{_json_value(field, projection.enum_names)} AS {Identifier(key).as_string()}"
        for key, field in projection.members
    )
    # Without the star, a key named "members" would be read in place of the whole row.
    sql = f"(SELECT row_to_json(members.*)::text FROM (SELECT {members}) members), {KEY_COLUMNS}"
    return Columns(sql, FeedbackJson)


def _json_value(field: str, enum_names: bool) -> str:
    if field == TYPE_NAME:
        return f"'{Feedback.__name__}'"
    if field in _ENUMS and enum_names:
        # In a Turkish collation, the capital of i is not I.
        return f'upper(f.{field} COLLATE "C")'
    if isinstance(REPORTS.c[field].type, DateTime):
        # A Citus worker does not take the session's time zone.
        utc = f"f.{field} AT TIME ZONE 'UTC'"
        return f"""replace(to_char({utc}, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), '.000000', '')"""
    return f"f.{field}"
