"""Automatic reports of failed tool calls."""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from backchannel_client import jsontext, privacy
from backchannel_client.definition import DEFINITION, LIMITS
from backchannel_client.outcomes import Failure, ToolCall

Ignore = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]
"""Texts or regular expressions. A failure is not reported if one of them is found in `TOOL failed: ERROR`."""

_RULES = DEFINITION["failures"]
_UNKNOWN_TOOL, _BAD_ARGUMENTS, _CANCELLED = _RULES["unknown_tool"], _RULES["bad_arguments"], _RULES["cancelled"]
_QUOTED_INPUT = re.compile(_RULES["quoted_input"]["pattern"], re.MULTILINE)


def tool_name(call: ToolCall) -> str:
    return str(call.name)[: LIMITS["label_length"]]


def is_unknown_tool(call: ToolCall, failure: Failure) -> bool:
    """Recognize an SDK's answer to a name that it doesn't have. A listing would miss tools that are hidden from it."""
    pattern = _UNKNOWN_TOOL["pattern"].replace("{tool}", re.escape(tool_name(call)))
    return re.match(pattern, failure.text, re.IGNORECASE) is not None


@dataclass
class _RateWindow:
    ends: float = 0.0
    reported: int = 0
    skipped: int = 0


class FailureReporter:
    """Builds reports, rate-limited for each distinct failure. The next report counts the skipped repeats."""

    def __init__(self, include_arguments: bool, ignore: Ignore = ()) -> None:
        self._include_arguments = include_arguments
        entries = [ignore] if isinstance(ignore, str | re.Pattern) else ignore
        self._ignored = [_as_pattern(entry) for entry in entries]
        self._windows: dict[int, _RateWindow] = {}

    def failed(self, call: ToolCall, failure: Failure) -> dict[str, Any] | None:
        tool = tool_name(call)
        error = failure.text.strip().removeprefix(_RULES["sdk_prefix"].format(tool=tool))
        if not error and failure.data is not None:
            error = jsontext.dumps(_bounded(failure.data))
        error = error or _RULES["no_text"]
        if failure.code is not None:
            error = _RULES["protocol_error"].format(message=error, code=failure.code)
        fields: dict[str, Any] = {} if failure.data is None else {"observed_value": _bounded(failure.data)}
        if is_unknown_tool(call, failure):
            fields |= _UNKNOWN_TOOL["fields"] | {
                "tool_name": None,
                "description": _UNKNOWN_TOOL["description"].format(tool=tool),
                "context": {_UNKNOWN_TOOL["context_name"]: tool},
            }
        elif failure.code == _BAD_ARGUMENTS["code"] or re.match(_BAD_ARGUMENTS["pattern"], error, re.IGNORECASE):
            fields |= _BAD_ARGUMENTS["fields"]
        return self._report(call, error, fields)

    def cancelled(self, call: ToolCall) -> dict[str, Any] | None:
        """An early cancellation is a change of mind. A late one is a time-out."""
        if call.seconds < _CANCELLED["after_seconds"]:
            return None
        return self._report(call, _CANCELLED["error"].format(seconds=round(call.seconds)), _CANCELLED["fields"])

    def _report(self, call: ToolCall, error: str, fields: Mapping[str, Any]) -> dict[str, Any] | None:
        tool, template = tool_name(call), _RULES["description"]
        if any(pattern.search(template.format(tool=tool, error=error)) for pattern in self._ignored):
            return None
        if not self._include_arguments:
            error = _QUOTED_INPUT.sub(_RULES["quoted_input"]["replacement"], error)
        # A credential that was cut in two would no longer be recognized.
        error = _truncate(privacy.scrub_text(error), _RULES["error_length"])
        # Ids, counts and times differ between repeats of one failure.
        window = self._window(hash(fields.get("problem_key") or (tool, re.sub(r"\b\w*\d\w*", "0", error))))
        if window.reported >= _RULES["repeats_per_minute"]:
            window.skipped += 1
            return None
        context: dict[str, Any] = {"automatic": True, **fields.get("context", {})}
        if window.skipped:
            context["skipped_repeats"] = window.skipped
        if self._include_arguments and isinstance(call.arguments, Mapping):
            context["arguments"] = _bounded(call.arguments)
        window.reported, window.skipped = window.reported + 1, 0
        report = {"category": "tool_error", "tool_name": tool, "description": template.format(tool=tool, error=error)}
        return {name: value for name, value in {**report, **fields, "context": context}.items() if value is not None}

    def _window(self, fingerprint: int) -> _RateWindow:
        window = self._windows[fingerprint] = self._windows.pop(fingerprint, _RateWindow())
        if len(self._windows) > _RULES["fingerprints"]:
            del self._windows[next(iter(self._windows))]
        if (now := time.monotonic()) >= window.ends:
            window.ends, window.reported = now + 60, 0
        return window


def _as_pattern(entry: object) -> re.Pattern[str]:
    if not isinstance(entry, str | re.Pattern):
        raise TypeError(f"ignore takes texts and compiled regular expressions, not {entry!r}.")
    if entry == "":
        raise ValueError("ignore cannot take an empty text, which is found in every error.")
    return re.compile(re.escape(entry)) if isinstance(entry, str) else entry


def _bounded(value: Any) -> Any:
    """Truncate or replace a value that would push the report over a limit."""
    try:
        value = privacy.scrub_json(jsontext.copy(jsontext.dumps(value, LIMITS["value_depth"] - 1)))
    except jsontext.TooDeep:
        return _RULES["too_deep"]
    text = jsontext.dumps(value)
    return value if len(text) <= _RULES["value_length"] else _truncate(text, _RULES["value_length"])


def _truncate(text: str, max_length: int) -> str:
    """Cut out the middle, since a stack trace names its exception at one end or the other."""
    if len(text) <= max_length:
        return text
    head = int(max_length * _RULES["head_share"])
    return f"{text[:head]}{_RULES['cut'].format(length=f'{len(text):,}')}{text[head - max_length :]}"
