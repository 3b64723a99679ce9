"""Remove credentials and the home folder's name from a report, before it reaches the spool."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from backchannel_client.definition import DEFINITION
from backchannel_client.redaction import REDACTED, redact, redact_json

# A placeholder is one word, so that an argument's name in it is never taken for a credential.
_WORD = re.compile(r"\{[\w.\[\]*-]+\}|\w+", re.ASCII)


def scrub_report(report: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _scrub_field(name, value) for name, value in report.items()}


def _scrub_field(name: str, value: Any) -> Any:
    # The server stores these as hashes, and redacting them would make distinct ones equal.
    if name in DEFINITION["fields"]["unredacted"]:
        return value
    # In `{"api_key": "string"}`, the value is no credential.
    if name == "argument_types" and isinstance(value, dict):
        return {argument: scrub_json(kind) for argument, kind in value.items()}
    return scrub_json(value)


def scrub_masked(masked: str, original: str) -> str:
    """Scrub a masked text. Masking may have replaced the word, such as `password`, that marks a credential."""
    text = scrub_text(masked)
    if masked == original or (redacted := redact(original)) == original:
        return text
    removed = set(_WORD.findall(original)) - set(_WORD.findall(redacted))
    return _WORD.sub(lambda word: REDACTED if word[0] in removed else word[0], text)


def scrub_text(text: str) -> str:
    return str(_without_home(redact(text)))


def scrub_json(value: Any) -> Any:
    return _without_home(redact_json(value))


def _without_home(value: Any) -> Any:
    if isinstance(value, str):
        pattern = _home_pattern(os.path.expanduser("~"))  # noqa: PTH111
        return pattern.sub(DEFINITION["home_folder"], value) if pattern else value
    if isinstance(value, list):
        return [_without_home(item) for item in value]
    if isinstance(value, dict):
        return {_without_home(name): _without_home(member) for name, member in value.items()}
    return value


@cache
def _home_pattern(home: str) -> re.Pattern[str] | None:
    """Match the folder at the start of a path, with either separator, and with the doubled backslashes of a repr."""
    parts = re.split(r"[/\\]", home.rstrip("/\\"))
    if len(parts) < 2:
        return None
    path = r"(?:/|\\{1,4})".join(map(re.escape, parts))
    # In quoted text, a path may follow an escape such as \n.
    return re.compile(rf"(?:(?<![\w.~-])|(?<=\\[nrt])){path}(?![\w-]|\.\w)")
