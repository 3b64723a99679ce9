"""A report's columns, and the report that they make."""

from collections.abc import Sequence
from typing import Any

from domain.feedback.models import Category, Feedback, Severity, Status

_FIELDS = tuple(Feedback.model_fields)
_CATEGORIES, _SEVERITIES, _STATUSES = ({each.value: each for each in kind} for kind in (Category, Severity, Status))
_ALL_SET = set(_FIELDS)
_set = object.__setattr__

# Most contexts are empty, and a null costs nothing to read.
COLUMNS = ", ".join("nullif(f.context, '{}') AS context" if name == "context" else f"f.{name}" for name in _FIELDS)


def to_feedback(columns: Sequence[Any]) -> Feedback:
    """Sets what `model_construct` would, directly. Validating rows, which need none, takes three times as long."""
    fields = dict(zip(_FIELDS, columns, strict=True))
    fields["category"] = _CATEGORIES[fields["category"]]
    fields["severity"] = _SEVERITIES[fields["severity"]]
    fields["status"] = _STATUSES[fields["status"]]
    fields["context"] = fields["context"] or {}
    report = object.__new__(Feedback)
    _set(report, "__dict__", fields)
    _set(report, "__pydantic_fields_set__", _ALL_SET)
    _set(report, "__pydantic_extra__", None)
    _set(report, "__pydantic_private__", None)
    return report
