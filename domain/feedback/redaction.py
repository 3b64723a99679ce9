"""Redaction and scrubbing of a report that is already stored."""

from collections.abc import Callable
from typing import Any

from backchannel_client.redaction import has_hint, redact, redact_json
from domain.common.jsontext import dumps
from domain.feedback.models import Feedback, StackFrame
from domain.feedback.repairs import WAS_REDACTED, WAS_SCRUBBED
from domain.privacy.detection import may_hold_personal_data
from domain.privacy.scrubbing import Privacy, map_texts

_FREE_TYPES = (str, str | None, Any, dict[str, Any], list[StackFrame] | None, dict[str, str] | None)
# Every field of free text or JSON. The others are ids, times and choices.
REDACTED_FIELDS = tuple(
    name for name, field in Feedback.model_fields.items() if field.annotation in _FREE_TYPES and name != "user_hash"
)


def redacted_report(report: Feedback, privacy: Privacy) -> Feedback | None:
    """Return the report without its credentials and personal data, or None if it has none."""
    encoded, result = dumps([getattr(report, name) for name in REDACTED_FIELDS]), report
    if has_hint(encoded.decode()):
        result = _with_changes(result, _redacted, WAS_REDACTED)
    if privacy.scrubs and may_hold_personal_data(encoded):
        result = _with_changes(result, lambda _, value: map_texts(value, privacy.scrub), WAS_SCRUBBED)
    return None if result is report else result


def _with_changes(report: Feedback, change: Callable[[str, Any], Any], repair: str) -> Feedback:
    fields = report.model_dump()
    changes = {name: new for name in REDACTED_FIELDS if (new := change(name, fields[name])) != fields[name]}
    repairs = dict.fromkeys([*report.repairs, *(f"{name}: {repair}" for name in changes)])
    return Feedback.model_validate(fields | changes | {"repairs": list(repairs)}) if changes else report


def _redacted(name: str, value: Any) -> Any:
    if name == "argument_types" and value:
        # The type of an argument named `api_key` is no credential.
        return {redact(argument): type for argument, type in value.items()}
    return redact_json(value)
