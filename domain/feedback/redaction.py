"""Redaction of a report that is already stored."""

from typing import Any

from backchannel_client.redaction import has_hint, redact_json
from domain.common.jsontext import dumps
from domain.feedback.models import Feedback
from domain.feedback.repairs import WAS_REDACTED

# Every field of free text or JSON. The others are ids, times and choices.
REDACTED_FIELDS = tuple(
    name for name, field in Feedback.model_fields.items() if field.annotation in (str, str | None, Any, dict[str, Any])
)


def redacted_report(report: Feedback) -> Feedback | None:
    """Return the report without its credentials, or None if it has none."""
    fields = {name: getattr(report, name) for name in REDACTED_FIELDS}
    if not has_hint(dumps(list(fields.values())).decode()):
        return None
    changes = {name: redacted for name, value in fields.items() if (redacted := redact_json(value)) != value}
    repairs = dict.fromkeys([*report.repairs, *(f"{name}: {WAS_REDACTED}" for name in changes)])
    return report.model_copy(update=changes | {"repairs": list(repairs)}) if changes else None
