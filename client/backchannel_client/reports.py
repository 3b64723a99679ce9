"""Validate and encode a report. Delivery is deferred, so common mistakes are caught while the caller is present.

Untidy input is read as the server reads it.
"""

import re
import uuid
from collections.abc import Collection, Mapping
from datetime import datetime, timezone
from typing import Any

from backchannel_client import jsontext, privacy
from backchannel_client.definition import DEFINITION, FIELDS, LIMITS, choices


def squash(name: str) -> str:
    """Make `tool_name`, `toolName` and `Tool Name` equal."""
    return re.sub(r"[\s_-]+", "", name).lower()


_FIELD_NAMES = {squash(name): name for kind in ("labels", "values", "others") for name in FIELDS[kind]}
_IGNORED_FROM_AGENTS = {squash(name) for name in (*FIELDS["ignored_from_agents"], *FIELDS["ignored_always"])}
_CATEGORY_ALIASES = {squash(alias): fields for alias, fields in DEFINITION["category_aliases"].items()}


class InvalidReport(ValueError):
    """The server would reject this report. The message has the server's format, `CODE: TEXT`."""

    def __init__(self, refusal: str, **details: object) -> None:
        super().__init__(DEFINITION["refusals"][refusal].format(**details))


def from_agent(arguments: Any, own_fields: Collection[str]) -> dict[str, Any]:
    """Read the arguments of `submit_feedback`, without those that are not an agent's to set."""
    given = {
        name: value
        for name, value in (arguments.items() if isinstance(arguments, Mapping) else ())
        if (not _is_blank(value) if name in own_fields else squash(name) not in _IGNORED_FROM_AGENTS)
    }
    report = normalize(given, own_fields)
    return report | {name: _decode_if_json(report[name]) for name in FIELDS["values"] if name in report}


def normalize(given: Mapping[str, Any], own_fields: Collection[str] = ()) -> dict[str, Any]:
    """Put the standard fields under their snake_case names, and everything else in `context`."""
    report: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for spelling, value in given.items():
        name = (
            None
            if spelling in own_fields and spelling not in FIELDS["offered_on_request"]
            else _FIELD_NAMES.get(squash(spelling))
        )
        if name is not None and _is_blank(report.get(name)):
            report[name] = value
        elif name is None or not (_is_blank(value) or value == report[name]):
            others[spelling] = value
    context = {} if _is_blank(report.get("context")) else _decode_if_json(report["context"])
    report["context"] = context = dict(context) if isinstance(context, Mapping) else {"context": context}
    for name, value in others.items():
        while name in context and context[name] != value:
            name += "_"
        context[name] = value
    verbatim = ("description", *FIELDS["values"])
    return {name: value for name, value in report.items() if not _is_blank(value, verbatim=name in verbatim)}


def complete(report: Mapping[str, Any]) -> dict[str, Any]:
    """Return a valid copy in JSON's types, with the timestamp and idempotency key that every retry will share."""
    defaults = {"timestamp": datetime.now(timezone.utc), "idempotency_key": str(uuid.uuid4())}
    return dict(jsontext.copy(_validated({**defaults, **report}).decode()))


def encode(completed: Mapping[str, Any]) -> bytes:
    """Build the request body, without credentials."""
    return _validated(privacy.scrub_report(completed))


def _validated(body: dict[str, Any]) -> bytes:
    if isinstance(category := body.get("category"), str):
        body |= _CATEGORY_ALIASES.get(squash(category), {})
    body["category"] = _choice("category", body.get("category"))
    if "severity" in body:
        body["severity"] = _choice("severity", body["severity"])
    body["description"] = _text("description", body.get("description", ""), LIMITS["description_length"])
    if not body["description"]:
        raise InvalidReport("no_description")
    for name in FIELDS["labels"]:
        if name in body:
            body[name] = _text(name, body[name], LIMITS["label_length"])
    for name in (*FIELDS["values"], "context"):
        _json(name, body.get(name), LIMITS["value_bytes"], LIMITS["value_depth"])
    return _json("the report", body, LIMITS["body_bytes"], LIMITS["value_depth"] + 1)


def _is_blank(value: Any, *, verbatim: bool = False) -> bool:
    return value is None or (not verbatim and isinstance(value, str) and value.strip() in ("", "null"))


def _decode_if_json(value: Any) -> Any:
    """Decode an object or array, since some clients turn every argument into a string."""
    decoded = jsontext.loads(value) if isinstance(value, str) else None
    return decoded if isinstance(decoded, dict | list) else value


def _choice(name: str, value: Any) -> str:
    for choice in choices(name):
        if isinstance(value, str) and squash(value) == squash(choice):
            return choice
    raise InvalidReport("choice", name=name, choices=", ".join(choices(name)))


def _text(name: str, value: Any, max_length: int) -> str:
    if isinstance(value, bool | Mapping | list | tuple):
        raise InvalidReport("not_text", name=name)
    text = (value if isinstance(value, str) else str(value)).strip()
    if len(text) > max_length:
        raise InvalidReport("too_long", name=name, limit=f"{max_length:,}")
    return text


def _json(name: str, value: Any, max_bytes: int, levels: int) -> bytes:
    try:
        encoded = jsontext.dumps(value, levels).encode()
    except jsontext.TooDeep:
        raise InvalidReport("too_deep", name=name, limit=levels) from None
    except ValueError as error:
        raise InvalidReport("not_json", name=name, cause=error) from None
    if len(encoded) > max_bytes:
        raise InvalidReport("too_large", name=name, limit=max_bytes // 1024)
    return encoded
