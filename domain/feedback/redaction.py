"""Redaction of a report that is already stored."""

from typing import Any

from backchannel_client.redaction import has_hint, redact, redact_json
from domain.common.jsontext import dumps
from domain.feedback.models import Feedback, StackFrame
from domain.feedback.repairs import WAS_REDACTED

_FREE_TYPES = (str, str | None, Any, dict[str, Any], list[StackFrame] | None, dict[str, str] | None)
# Every field of free text or JSON. The others are ids, times and choices.
REDACTED_FIELDS = tuple(name for name, field in Feedback.model_fields.items() if field.annotation in _FREE_TYPES)


def redacted_report(report: Feedback) -> Feedback | None:
    """Return the report without its credentials, or None if it has none."""
    fields = {name: getattr(report, name) for name in REDACTED_FIELDS}
    if not has_hint(dumps(list(fields.values())).decode()):
        return None
    changes = {name: redacted for name, value in fields.items() if (redacted := _redacted(name, value)) != value}
    repairs = dict.fromkeys([*report.repairs, *(f"{name}: {WAS_REDACTED}" for name in changes)])
    return report.model_copy(update=changes | {"repairs": list(repairs)}) if changes else None


def _redacted(name: str, value: Any) -> Any:
    if name == "stack" and value:
        return [StackFrame(**redact_json(frame.model_dump())) for frame in value]
    if name == "argument_types" and value:
        # The type of an argument named `api_key` is no credential.
        return {redact(argument): type for argument, type in value.items()}
    return redact_json(value)
