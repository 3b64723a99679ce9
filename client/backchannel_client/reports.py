"""A report's body. Delivery comes later, so the common mistakes are caught here, while their author can hear."""

import re
import uuid
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from typing import Any

from backchannel_client import jsontext
from backchannel_client.wording import CATEGORIES, SEVERITIES

LONGEST_DESCRIPTION = 100_000
LONGEST_LABEL = 256
LARGEST_VALUE = 256 * 1024
DEEPEST_VALUE = 64
LARGEST_BODY = 1024 * 1024

VALUE_FIELDS = ("observed_value", "expected_value")
_LABEL_FIELDS = ("tool_name", "ticker", "portfolio_name", "session_id", "client_type", "release", "idempotency_key")
_FIELDS = {"category", "description", "severity", "timestamp", *VALUE_FIELDS, *_LABEL_FIELDS}


class RefusedReport(ValueError):
    """The server would not take this report. The text has the server's form, `CODE: what is wrong`."""


def arrange(given: Mapping[str, Any], own_fields: Collection[str] = ()) -> dict[str, Any]:
    """Put the standard fields under their snake_case names, and everything else in `context`."""
    context: dict[str, Any] = {}
    report: dict[str, Any] = {"context": context}
    for name, value in given.items():
        standard = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        if value is None or (standard not in VALUE_FIELDS and _is_blank(value) and standard != "description"):
            continue
        if name not in own_fields and standard in _FIELDS:
            report[standard] = value
        elif name == "context" and isinstance(value, Mapping):
            context.update(value)
        else:
            context[name] = value
    return report


def encode(report: Mapping[str, Any]) -> bytes:
    """The request body, with the time and the idempotency key that every attempt to send it will share."""
    body = {"timestamp": datetime.now(timezone.utc), "idempotency_key": str(uuid.uuid4()), **report}
    body["category"] = _choice("category", body.get("category"), CATEGORIES)
    if "severity" in body:
        body["severity"] = _choice("severity", body["severity"], SEVERITIES)
    body["description"] = _text("description", body.get("description", ""), LONGEST_DESCRIPTION)
    if not body["description"]:
        raise RefusedReport("INVALID_INPUT: description is required: say what went wrong")
    for name in _LABEL_FIELDS:
        if name in body:
            body[name] = _text(name, body[name], LONGEST_LABEL)
    for name in (*VALUE_FIELDS, "context"):
        _json(name, body.get(name), LARGEST_VALUE, DEEPEST_VALUE)
    return _json("the report", body, LARGEST_BODY, DEEPEST_VALUE + 1)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.strip() in ("", "null")


def _choice(name: str, value: Any, choices: Collection[str]) -> str:
    choice = re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else ""
    if choice not in choices:
        raise RefusedReport(f"INVALID_INPUT: {name} must be one of {', '.join(choices)}")
    return choice


def _text(name: str, value: Any, longest: int) -> str:
    if isinstance(value, bool | Mapping | list | tuple):
        raise RefusedReport(f"INVALID_INPUT: {name} must be text")
    text = (value if isinstance(value, str) else str(value)).strip()
    if len(text) > longest:
        raise RefusedReport(f"TOO_LARGE: {name} must be at most {longest:,} characters")
    return text


def _json(name: str, value: Any, largest: int, levels: int) -> bytes:
    try:
        encoded = jsontext.dumps(value, levels).encode()
    except jsontext.TooDeep:
        raise RefusedReport(f"TOO_LARGE: {name} has over {levels} levels, or contains itself") from None
    except ValueError as error:
        raise RefusedReport(f"INVALID_INPUT: {name} cannot be written as JSON: {error}") from None
    if len(encoded) > largest:
        raise RefusedReport(f"TOO_LARGE: {name} must be at most {largest // 1024} KiB as JSON")
    return encoded
