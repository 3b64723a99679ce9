"""The columns of a report, for hand-written SQL, and the conversion of a row to a `Feedback`."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ClauseElement, create_engine
from sqlalchemy.orm import class_mapper

from db.tables.feedback import FeedbackRow
from domain.feedback.models import Category, Feedback, Severity, Status, Symptom

REPORTS = class_mapper(FeedbackRow, configure=False).local_table
DIALECT = create_engine("postgresql+psycopg://").dialect

_FIELDS = tuple(Feedback.model_fields)
_FIELDS_SET = set(_FIELDS)
_CATEGORIES, _SEVERITIES, _STATUSES = ({each.value: each for each in enum} for enum in (Category, Severity, Status))
_SYMPTOMS = {each.value: each for each in Symptom}
_set = object.__setattr__

# Most contexts are empty, and a null needs no JSON decoding.
COLUMNS = ", ".join("nullif(f.context, '{}') AS context" if name == "context" else f"f.{name}" for name in _FIELDS)


def to_sql(expression: ClauseElement) -> str:
    """Compile an expression for use in a hand-written statement. Cache the result, since compiling is slow."""
    return str(expression.compile(dialect=DIALECT))


def to_feedback(row: Sequence[Any]) -> Feedback:
    """Convert a row of `COLUMNS`. Validation, which stored rows do not need, would take three times as long."""
    fields = dict(zip(_FIELDS, row, strict=True))
    fields["category"] = _CATEGORIES[fields["category"]]
    fields["severity"] = _SEVERITIES[fields["severity"]]
    fields["status"] = _STATUSES[fields["status"]]
    fields["problem_symptom"] = _SYMPTOMS.get(fields["problem_symptom"])
    fields["context"] = fields["context"] or {}
    return _construct(fields)


def _construct(fields: dict[str, Any]) -> Feedback:
    """Do what `model_construct` does, without its loop over the fields. This sets Pydantic's internal slots."""
    report = object.__new__(Feedback)
    _set(report, "__dict__", fields)
    _set(report, "__pydantic_fields_set__", _FIELDS_SET)
    _set(report, "__pydantic_extra__", None)
    _set(report, "__pydantic_private__", None)
    return report
