"""Remove credentials from text and JSON values, by the rules in redaction.json."""

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

_RULES = json.loads(files("backchannel_client").joinpath("redaction.json").read_bytes())
_PARTS: dict[str, str] = _RULES["parts"] | {
    name: re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", words)
    for name, words in _RULES["words"].items()
}
_HINTS: list[tuple[str, str]] = [(hint, rule["pattern"]) for rule in _RULES["text"] for hint in rule["hints"]]
_ANY_HINT = re.compile("|".join(re.escape(hint) for hint, _ in _HINTS))
# The rules look at no more of a name than this.
_NAME_ENDING = 32
_SHORTEST_MATCH = len("pwd=x")

REDACTED: str = _RULES["replacement"]


def _expand(pattern: str) -> str:
    return re.sub(r"\{([a-zA-Z]+)\}", lambda part: _expand(_PARTS[part[1]]), pattern)


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(_expand(pattern), re.ASCII)


def _replace(found: re.Match[str]) -> str:
    return found[0] if found[1] is None else found[1] + REDACTED


def has_hint(text: str) -> bool:
    """Return False if no rule can apply to this text, nor to a value that has it as its name."""
    return _ANY_HINT.search(text.lower()) is not None


def redact(text: str) -> str:
    if len(text) < _SHORTEST_MATCH or not _ANY_HINT.search(lowered := text.lower()):
        return text
    for pattern in {pattern: None for hint, pattern in _HINTS if hint in lowered}:
        text = _compile(pattern).sub(_replace, text)
    return text


def is_credential(name: str, value: str) -> bool:
    """Judge a whole value by its form and by the name beside it."""
    forms = _secret_forms(name[-_NAME_ENDING:])
    return bool(forms) and any(form.match(value) for form in forms)


@lru_cache(maxsize=256)
def _secret_forms(name: str) -> list[re.Pattern[str]]:
    if not has_hint(name) or _compile(_RULES["publicName"]).search(name):
        return []
    return [_compile(rule["value"]) for rule in _RULES["members"] if _compile(rule["name"]).search(name)]


def redact_json(value: Any, name: str = "") -> Any:
    """Return a copy of a JSON value without credentials. The items of an array are judged by the array's name."""
    if isinstance(value, str):
        return REDACTED if is_credential(name, value) else redact(value)
    if type(value) is int:
        return REDACTED if is_credential(name, str(value)) else value
    if isinstance(value, (list, tuple)):
        return [redact_json(item, name) for item in value]
    if not isinstance(value, (dict, Mapping)):
        return value
    # Environment variables are often listed as {"name": ..., "value": ...}.
    label = value.get("name", value.get("key"))
    members: dict[str, Any] = {}
    for given, member in value.items():
        key = redact(given)
        # Two keys can become one, and both values must survive.
        while key in members:
            key = f"{key} ({len(members) + 1})"
        members[key] = redact_json(member, label if given == "value" and isinstance(label, str) else given)
    return members
