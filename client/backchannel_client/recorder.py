"""Count and report the host's calls as they end."""

import os
import re
import sys
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial, wraps
from typing import Any, ParamSpec

from backchannel_client import failures, outcomes, repeats
from backchannel_client.definition import DEFINITION
from backchannel_client.log import WarnOnce
from backchannel_client.outcomes import CALL_TOOL, Failure, ToolCall
from backchannel_client.schemas import Schema, json_types
from backchannel_client.sender import before_flush
from backchannel_client.sessions import Origin
from backchannel_client.stamper import Stamper
from backchannel_client.tasks import Task, Tasks, task_in

Ignore = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]
"""Texts or regular expressions. A failure is not reported if one of them is found in `TOOL failed: ERROR`."""

_REMEMBERED_CALLS = DEFINITION["failures"]["remembered_calls"]
_Parameters = ParamSpec("_Parameters")
_warnings = WarnOnce()


def _guarded(method: Callable[_Parameters, None]) -> Callable[_Parameters, None]:
    """Keep a fault of ours from failing the host's call."""

    @wraps(method)
    def guarded(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> None:
        try:
            method(*args, **kwargs)
        except Exception as fault:
            _warnings.warn("failure", f"Backchannel could not record a tool call ({fault!r}).")

    return guarded


class Recorder:
    def __init__(self, stamper: Stamper, *, report_errors: bool, include_arguments: bool, ignore: Ignore) -> None:
        self._stamper = stamper
        self._report_errors = report_errors
        self._include_arguments = include_arguments
        self._ignored = [_as_pattern(entry) for entry in ([ignore] if isinstance(ignore, str | re.Pattern) else ignore)]
        self.reset()
        _recorders.add(self)

    def reset(self) -> None:
        """Reinitialize the state. A forked child leaves what is waiting for its parent to report."""
        self._lock = threading.Lock()
        self._repeats: repeats.RepeatCap[dict[str, Any]] = repeats.RepeatCap()
        self._checks: dict[float, float] = {}
        # For each session and tool: the last call's types, its schema and, if they may be sent, its arguments.
        self._last_calls: dict[tuple[Hashable, str], tuple[dict[str, str], Any, Any]] = {}
        self.tasks = Tasks(self._check_after)

    @_guarded
    def answered(self, call: ToolCall, result: Any, failure: Failure | None, origin: Origin) -> None:
        """Record a call that the server has answered, unless the answer is only a step on the way."""
        if failure is None and isinstance(result, dict):
            # The client will call again with the input, and that call has the outcome.
            if result.get("resultType") == "input_required":
                return
            if state := task_in(result):
                origin = self._stamper.pinned(origin)
                end = partial(self.answered, call, None, origin=origin)
                self.tasks.start(state, Task(call, end, partial(self.cancelled, call, origin)))
                return
        self._record(call, failure, "ok", origin)

    @_guarded
    def cancelled(self, call: ToolCall, origin: Origin) -> None:
        self._record(call, failures.of_cancellation(call), "cancelled", origin)

    @_guarded
    def task_answered(self, method: str, params: Any, response: Mapping[str, Any]) -> None:
        self.tasks.observe(method, params, response)

    def server_failed(self, stage: str, failure: Failure, origin: Origin) -> None:
        """Report a wrapped server's end outside any call. `stage` takes the place of a tool's name."""
        self.answered(outcomes.ToolCall(None, None, method=stage), None, failure, origin)

    def add_last_call(self, report: dict[str, Any], origin: Origin) -> None:
        """Give an agent's report the arguments of its tool's last call in the session."""
        if last := self._last_calls.get((origin.session_key(), str(report.get("tool_name", "")).strip())):
            types, schema, arguments = last
            report["argument_types"] = Schema(schema).safe_types(types)
            if isinstance(arguments, Mapping):
                report["context"].setdefault("arguments", failures.bounded(arguments))

    def _record(self, call: ToolCall, failure: Failure | None, outcome: str, origin: Origin) -> None:
        call.end()
        is_counted = call.method == CALL_TOOL
        if failure and (self._report_errors or self._stamper.counts_calls):
            report = failures.describe(call, failure)
            outcome = failures.outcome(report)
            # Names that agents make up would fill the server's bounded list of tools.
            is_counted = "tool_name" in report
            if self._report_errors and not self._is_ignored(call, failure, report):
                self._report(call, report, origin)
        if is_counted:
            self._remember(call, origin)
            self._stamper.count(call, outcome, origin)

    def _remember(self, call: ToolCall, origin: Origin) -> None:
        key = (origin.session_key(), call.label)
        last = (json_types(call.arguments), call.schema, call.arguments if self._include_arguments else None)
        with self._lock:
            self._last_calls.pop(key, None)
            self._last_calls[key] = last
            if len(self._last_calls) > _REMEMBERED_CALLS:
                del self._last_calls[next(iter(self._last_calls))]

    def _is_ignored(self, call: ToolCall, failure: Failure, report: Mapping[str, Any]) -> bool:
        texts = (failures.unmasked_description(call, failure), report["description"]) if self._ignored else ()
        return any(pattern.search(text) for pattern in self._ignored for text in texts)

    def _report(self, call: ToolCall, report: dict[str, Any], origin: Origin) -> None:
        if self._include_arguments and isinstance(call.arguments, Mapping):
            report["context"]["arguments"] = failures.bounded(call.arguments)
        report = self._stamper.stamped(report, origin)
        with self._lock:
            skipped = self._repeats.admit(repeats.fingerprint(report), report)
        if skipped is None:
            self._check_after(repeats.WINDOW_SECONDS)
        else:
            self._send(report, skipped)

    def _send(self, report: dict[str, Any], skipped: int) -> None:
        if skipped:
            report["context"]["skipped_repeats"] = skipped
        self._stamper.send(report, automatic=True)

    def _check_after(self, seconds: float) -> None:
        """Have `settle` run no sooner than this. Requests within half of that time share a timer."""
        now = time.monotonic()
        if now >= self._checks.get(seconds, 0):
            self._checks[seconds] = now + seconds / 2
            timer = threading.Timer(seconds * 1.5, self.settle)
            timer.daemon = True
            timer.start()

    @_guarded
    def settle(self, *, everything: bool = False) -> None:
        """Report what has waited in vain for a later event: a task's outcome, and a count of skipped repeats."""
        self.tasks.settle(everything=everything)
        with self._lock:
            overdue = self._repeats.overdue(everything=everything)
        for report, skipped in overdue:
            self._send(report, skipped)


def _as_pattern(entry: object) -> re.Pattern[str]:
    if not isinstance(entry, str | re.Pattern):
        raise TypeError(f"ignore takes texts and compiled regular expressions, not {entry!r}.")
    if entry == "":
        raise ValueError("ignore cannot take an empty text, which is found in every error.")
    return re.compile(re.escape(entry)) if isinstance(entry, str) else entry


_recorders: weakref.WeakSet[Recorder] = weakref.WeakSet()


def _settle_all() -> None:
    for recorder in list(_recorders):
        recorder.settle(everything=True)


def _reset_all() -> None:
    for recorder in _recorders:
        recorder.reset()


before_flush.append(_settle_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_all)
