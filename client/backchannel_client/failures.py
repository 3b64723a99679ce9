"""Automatic reports of failed tool calls."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from backchannel_client import jsontext
from backchannel_client.jsontext import dig
from backchannel_client.reports import MAX_LABEL_LENGTH, MAX_VALUE_DEPTH

MAX_REPEATS_PER_MINUTE = 60
_MAX_ERROR_LENGTH = 4_000
_MAX_ARGUMENTS_LENGTH = 16_000
_MAX_FINGERPRINTS = 1_000
# The server asks the user to open a page, and the client then calls again: nothing has failed.
_URL_ELICITATION_REQUIRED = -32042
# Pydantic quotes the argument that it rejected.
_QUOTED_INPUT = re.compile(r"input_value=.*?(?=, input_type=\w+\]|$)", re.MULTILINE)


def result_error(result: Any) -> str | None:
    """Return the text of a failed `tools/call` result, or None if it succeeded."""
    if dig(result, "isError") is not True:
        return None
    content = dig(result, "content")
    texts = [dig(block, "text") for block in content] if isinstance(content, list) else []
    return "\n".join(text for text in texts if isinstance(text, str))


def protocol_error(code: Any, message: Any) -> str | None:
    return None if code == _URL_ELICITATION_REQUIRED else f"{message} (JSON-RPC error {code})"


def raised_error(error: Exception) -> str | None:
    """Describe an exception. Both mcp 1.x and 2 keep a protocol error's details in `error.error`."""
    data: Any = getattr(error, "error", None)
    if hasattr(data, "code") and hasattr(data, "message"):
        return protocol_error(data.code, data.message)
    return f"{type(error).__name__}: {error}"


@dataclass
class _RateWindow:
    ends: float = 0.0
    reported: int = 0
    skipped: int = 0


class FailureReporter:
    """Builds reports, rate-limited for each distinct failure. The next report counts the skipped repeats."""

    def __init__(self, include_arguments: bool) -> None:
        self._include_arguments = include_arguments
        self._windows: dict[tuple[str, str], _RateWindow] = {}

    def report(self, tool: str, error: str, arguments: Any) -> dict[str, Any] | None:
        tool, error = tool[:MAX_LABEL_LENGTH], _truncate(error.strip(), _MAX_ERROR_LENGTH) or "no error text"
        if not self._include_arguments:
            error = _QUOTED_INPUT.sub("input_value=[omitted]", error)
        window = self._window(tool, error)
        if window.reported >= MAX_REPEATS_PER_MINUTE:
            window.skipped += 1
            return None
        context: dict[str, Any] = {"automatic": True}
        if window.skipped:
            context["skipped_repeats"] = window.skipped
        if self._include_arguments and isinstance(arguments, Mapping):
            context["arguments"] = _bounded_arguments(arguments)
        window.reported, window.skipped = window.reported + 1, 0
        description = f"{tool} failed: {error.removeprefix(f'Error executing tool {tool}: ')}"
        return {"category": "tool_error", "tool_name": tool, "description": description, "context": context}

    def _window(self, tool: str, error: str) -> _RateWindow:
        # Ids, counts and times differ between repeats of one failure.
        fingerprint = (tool, re.sub(r"\b\w*\d\w*", "0", error[:300]))
        window = self._windows[fingerprint] = self._windows.pop(fingerprint, _RateWindow())
        if len(self._windows) > _MAX_FINGERPRINTS:
            del self._windows[next(iter(self._windows))]
        if (now := time.monotonic()) >= window.ends:
            window.ends, window.reported = now + 60, 0
        return window


def _bounded_arguments(arguments: Mapping[str, Any]) -> Any:
    """Truncate or replace arguments that would push the report over a limit."""
    try:
        text = jsontext.dumps(arguments, MAX_VALUE_DEPTH - 1)
    except jsontext.TooDeep:
        return "[nested too deeply]"
    return arguments if len(text) <= _MAX_ARGUMENTS_LENGTH else _truncate(text, _MAX_ARGUMENTS_LENGTH)


def _truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}… [cut from {len(text):,} characters]"
