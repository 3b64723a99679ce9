"""Turning a failed tool call into a report."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from backchannel_client import jsontext
from backchannel_client.jsontext import dig
from backchannel_client.reports import DEEPEST_VALUE, LONGEST_LABEL

REPEATS_A_MINUTE = 60
_LONGEST_ERROR = 4_000
_LONGEST_ARGUMENTS = 16_000
_MOST_KINDS = 1_000
# The server asks the user to open a page, and the client then calls again: nothing has failed.
_URL_ELICITATION_REQUIRED = -32042
# Pydantic quotes the argument that it rejected.
_QUOTED_INPUT = re.compile(r"input_value=.*?(?=, input_type=\w+\]|$)", re.MULTILINE)


def result_error(result: Any) -> str | None:
    """The text of a `tools/call` result that is an error."""
    if dig(result, "isError") is not True:
        return None
    content = dig(result, "content")
    texts = [dig(block, "text") for block in content] if isinstance(content, list) else []
    return "\n".join(text for text in texts if isinstance(text, str))


def protocol_error(code: Any, message: Any) -> str | None:
    return None if code == _URL_ELICITATION_REQUIRED else f"{message} (JSON-RPC error {code})"


def raised_error(error: Exception) -> str | None:
    """Both generations of the SDK carry a protocol error as `error.error`."""
    data: Any = getattr(error, "error", None)
    if hasattr(data, "code") and hasattr(data, "message"):
        return protocol_error(data.code, data.message)
    return f"{type(error).__name__}: {error}"


@dataclass
class _Minute:
    ends: float = 0.0
    reported: int = 0
    skipped: int = 0


class Failures:
    """Reports each failure, until the same one has come too often; then counts it into the next report."""

    def __init__(self, include_arguments: bool) -> None:
        self._include_arguments = include_arguments
        self._minutes: dict[tuple[str, str], _Minute] = {}

    def report(self, tool: str, error: str, arguments: Any) -> dict[str, Any] | None:
        tool, error = tool[:LONGEST_LABEL], _cut(error.strip(), _LONGEST_ERROR) or "no error text"
        if not self._include_arguments:
            error = _QUOTED_INPUT.sub("input_value=[omitted]", error)
        minute = self._minute(tool, error)
        if minute.reported >= REPEATS_A_MINUTE:
            minute.skipped += 1
            return None
        context: dict[str, Any] = {"automatic": True}
        if minute.skipped:
            context["skipped_repeats"] = minute.skipped
        if self._include_arguments and isinstance(arguments, Mapping):
            context["arguments"] = _attachable(arguments)
        minute.reported, minute.skipped = minute.reported + 1, 0
        description = f"{tool} failed: {error.removeprefix(f'Error executing tool {tool}: ')}"
        return {"category": "tool_error", "tool_name": tool, "description": description, "context": context}

    def _minute(self, tool: str, error: str) -> _Minute:
        # Ids, counts and times differ between repeats of one failure.
        kind = (tool, re.sub(r"\b\w*\d\w*", "0", error[:300]))
        minute = self._minutes[kind] = self._minutes.pop(kind, _Minute())
        if len(self._minutes) > _MOST_KINDS:
            del self._minutes[next(iter(self._minutes))]
        if (now := time.monotonic()) >= minute.ends:
            minute.ends, minute.reported = now + 60, 0
        return minute


def _attachable(arguments: Mapping[str, Any]) -> Any:
    """No size or depth of the arguments may cost the report."""
    try:
        text = jsontext.dumps(arguments, DEEPEST_VALUE - 1)
    except jsontext.TooDeep:
        return "[nested too deeply]"
    return arguments if len(text) <= _LONGEST_ARGUMENTS else _cut(text, _LONGEST_ARGUMENTS)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}… [cut from {len(text):,} characters]"
