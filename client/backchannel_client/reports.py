"""Validate and encode a report. Delivery is deferred, so common mistakes are caught while the caller is present."""

import re
import uuid
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from typing import Any

from backchannel_client import jsontext
from backchannel_client.definition import FIELDS, choices

MAX_DESCRIPTION_LENGTH = 100_000
MAX_LABEL_LENGTH = 256
MAX_VALUE_BYTES = 256 * 1024
MAX_VALUE_DEPTH = 64
MAX_BODY_BYTES = 1024 * 1024

VALUE_FIELDS = ("observed_value", "expected_value")
_LABEL_FIELDS = FIELDS["labels"]
_FIELDS = {"category", "description", "severity", "timestamp", *VALUE_FIELDS, *_LABEL_FIELDS}


class InvalidReport(ValueError):
    """The server would reject this report. The message has the server's format, `CODE: TEXT`."""


def normalize(given: Mapping[str, Any], own_fields: Collection[str] = ()) -> dict[str, Any]:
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
    """Build the request body, fixing the timestamp and idempotency key that every retry will share."""
    body = {"timestamp": datetime.now(timezone.utc), "idempotency_key": str(uuid.uuid4()), **report}
    body["category"] = _choice("category", body.get("category"), choices("category"))
    if "severity" in body:
        body["severity"] = _choice("severity", body["severity"], choices("severity"))
    body["description"] = _text("description", body.get("description", ""), MAX_DESCRIPTION_LENGTH)
    if not body["description"]:
        raise InvalidReport("INVALID_INPUT: description is required: say what went wrong")
    for name in _LABEL_FIELDS:
        if name in body:
            body[name] = _text(name, body[name], MAX_LABEL_LENGTH)
    for name in (*VALUE_FIELDS, "context"):
        _json(name, body.get(name), MAX_VALUE_BYTES, MAX_VALUE_DEPTH)
    return _json("the report", body, MAX_BODY_BYTES, MAX_VALUE_DEPTH + 1)


def _is_blank(value: Any) -> bool:
    return isinstance(value, str) and value.strip() in ("", "null")


def _choice(name: str, value: Any, choices: Collection[str]) -> str:
    choice = re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else ""
    if choice not in choices:
        raise InvalidReport(f"INVALID_INPUT: {name} must be one of {', '.join(choices)}")
    return choice


def _text(name: str, value: Any, max_length: int) -> str:
    if isinstance(value, bool | Mapping | list | tuple):
        raise InvalidReport(f"INVALID_INPUT: {name} must be text")
    text = (value if isinstance(value, str) else str(value)).strip()
    if len(text) > max_length:
        raise InvalidReport(f"TOO_LARGE: {name} must be at most {max_length:,} characters")
    return text


def _json(name: str, value: Any, max_bytes: int, levels: int) -> bytes:
    try:
        encoded = jsontext.dumps(value, levels).encode()
    except jsontext.TooDeep:
        raise InvalidReport(f"TOO_LARGE: {name} has over {levels} levels, or contains itself") from None
    except ValueError as error:
        raise InvalidReport(f"INVALID_INPUT: {name} cannot be written as JSON: {error}") from None
    if len(encoded) > max_bytes:
        raise InvalidReport(f"TOO_LARGE: {name} must be at most {max_bytes // 1024} KiB as JSON")
    return encoded
