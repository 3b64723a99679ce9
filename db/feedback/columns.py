"""The columns of a report, for hand-written SQL, and the conversion of a row to a `Feedback`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ClauseElement, create_engine
from sqlalchemy.orm import class_mapper

from db.tables.feedback import FeedbackRow
from domain.feedback.models import Category, Feedback, Severity, Status, Symptom
from domain.feedback.projection import KEY_FIELDS, Projection

REPORTS = class_mapper(FeedbackRow, configure=False).local_table
DIALECT = create_engine("postgresql+psycopg://").dialect

_ENUMS = {"category": Category, "severity": Severity, "status": Status, "problem_symptom": Symptom}
_FIELDS_SET = set(Feedback.model_fields)
_set = object.__setattr__


class Columns:
    """The select list for a projection of `mcp_feedback f`. It starts with the id."""

    def __init__(self, projection: Projection) -> None:
        self._names = [name for name in Feedback.model_fields if name in projection.fields or name in KEY_FIELDS]
        self._enums = [
            (name, {None: None} | {each.value: each for each in enum})
            for name, enum in _ENUMS.items()
            if name in self._names
        ]
        # Most contexts are empty, and a null needs no JSON decoding.
        expressions = {"context": "nullif(f.context, '{}') AS context"}
        if projection.description_length is not None:
            expressions["description"] = f"substr(f.description, 1, {projection.description_length:d}) AS description"
        self.sql = ", ".join(expressions.get(name, f"f.{name}") for name in self._names)

    def to_feedback(self, row: Sequence[Any]) -> Feedback:
        """Convert a row. Validation, which stored rows do not need, would take three times as long."""
        fields = dict(zip(self._names, row, strict=True))
        for name, members in self._enums:
            fields[name] = members[fields[name]]
        if fields.get("context", True) is None:
            fields["context"] = {}
        return _construct(fields)


columns_of = lru_cache(maxsize=256)(Columns)


def to_sql(expression: ClauseElement, *, inline: bool = False) -> str:
    """Compile an expression for use in a hand-written statement. Cache the result, since compiling is slow."""
    return str(expression.compile(dialect=DIALECT, compile_kwargs={"literal_binds": inline}))


def _construct(fields: dict[str, Any]) -> Feedback:
    """Do what `model_construct` does, without its loop over the fields. This sets Pydantic's internal slots."""
    report = object.__new__(Feedback)
    _set(report, "__dict__", fields)
    _set(report, "__pydantic_fields_set__", _FIELDS_SET)
    _set(report, "__pydantic_extra__", None)
    _set(report, "__pydantic_private__", None)
    return report
