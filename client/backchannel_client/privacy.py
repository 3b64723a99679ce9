"""Remove credentials and the home folder's name from a report, before it reaches the spool."""

import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from backchannel_client.definition import DEFINITION
from backchannel_client.redaction import redact, redact_json


def scrub_report(report: Mapping[str, Any]) -> dict[str, Any]:
    # The server stores the idempotency key as a hash, and redacting it would make distinct keys equal.
    return {name: value if name == "idempotency_key" else scrub_json(value) for name, value in report.items()}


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
