"""The tools' behaviour, on plain MCP dicts. The SDK adapters and the gateway all delegate to it."""

import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from typing import Any

from backchannel_client import failures, reports, tools
from backchannel_client.counting import call_sender_for
from backchannel_client.definition import DEFINITION, is_true
from backchannel_client.log import WarnOnce
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sender import Sender
from backchannel_client.sessions import Origin

BeforeSend = Callable[[dict[str, Any]], Mapping[str, Any] | None]
"""Takes a report as `POST /api/feedback` does, and returns the report to send, or None to drop it."""

_RESULTS = DEFINITION["results"]


class Channel:
    def __init__(
        self,
        sender: Sender,
        *,
        release: str | None = None,
        fields: tools.Fields | None = None,
        ask_first: bool | None = None,
        report_errors: bool = True,
        include_arguments: bool = False,
        ignore: failures.Ignore = (),
        before_send: BeforeSend | None = None,
        count_calls: bool = False,
    ) -> None:
        if ask_first is None:
            ask_first = is_true(os.environ.get("BACKCHANNEL_ASK_FIRST"))
        if inspect.iscoroutinefunction(before_send):
            raise TypeError("before_send must be a plain function, not an async one.")
        self._sender = sender
        self._call_sender = call_sender_for(sender) if count_calls and sender.service.has_key else None
        self._release = release
        self._own_fields = frozenset(fields or ())
        self._ask_first = ask_first
        self._before_send = before_send
        self._definitions = [tools.submit_definition(fields, ask_first=ask_first), tools.diagnostics_definition()]
        self._failures = failures.FailureReporter(include_arguments, ignore) if report_errors else None
        self._warnings = WarnOnce()

    def start(self) -> None:
        """Begin to send, starting with what earlier processes left in the spool."""
        self._sender.start()
        if self._call_sender:
            self._call_sender.start()

    def instructions(self, host_instructions: Any) -> str:
        return tools.extend_instructions(host_instructions, ask_first=self._ask_first)

    def definitions(self, host_tools: Collection[str]) -> list[dict[str, Any]]:
        """Return our tools' definitions, renamed where they clash with the host's."""
        definitions = deepcopy(self._definitions)
        for definition in definitions:
            usual = definition["name"]
            listed = definition["name"] = tools.listed_name(usual, host_tools)
            if listed != usual:
                self._warnings.warn(usual, f"The server has its own {usual}, so Backchannel's is listed as {listed}.")
        return definitions

    def submit(self, arguments: Any, origin: Origin) -> dict[str, Any]:
        """Spool an agent's report, and return the result of `submit_feedback`."""
        try:
            kept = self._send(reports.from_agent(arguments, self._own_fields), origin, automatic=False)
        except reports.InvalidReport as refusal:
            return tools.failure(str(refusal))
        if not kept:
            return tools.failure(DEFINITION["refusals"]["spool_full"])
        return tools.success(dict(_RESULTS["key_rejected" if self._sender.key_rejected else "accepted"]))

    def diagnose(self, arguments: Any) -> dict[str, Any]:
        """Return the result of `get_diagnostics`. This blocks on the server, so call it off the event loop."""
        given = arguments.items() if isinstance(arguments, Mapping) else ()
        wanted = any(reports.squash(name) == "includefeedback" and is_true(value) for name, value in given)
        response = self._sender.service.diagnostics(known_issues=wanted)
        if response.status == 200 and "version" in response.body:
            diagnostics = response.body
        else:
            diagnostics = _RESULTS["diagnostics_unavailable"]
            self._sender.record_failure(response)
        return tools.success({**diagnostics, "unsent_reports": len(self._sender.waiting())})

    def call_ended(self, call: ToolCall, failure: Failure | None, origin: Origin) -> None:
        """Count a call of a host's tool, and report it if it failed."""
        with self._logging_faults():
            # Names that agents make up would fill the server's bounded list of tools.
            if not (failure and failures.is_unknown_tool(call, failure)):
                self._count(call, "error" if failure else "ok", origin)
            if failure and self._failures and (report := self._failures.failed(call, failure)):
                self._send(report, origin, automatic=True)

    def call_cancelled(self, call: ToolCall, origin: Origin) -> None:
        with self._logging_faults():
            self._count(call, "cancelled", origin)
            if self._failures and (report := self._failures.cancelled(call)):
                self._send(report, origin, automatic=True)

    @contextmanager
    def _logging_faults(self) -> Iterator[None]:
        """Keep a fault of ours from failing the host's call."""
        try:
            yield
        except Exception as fault:
            self._warnings.warn("failure", f"Backchannel could not record a tool call ({fault!r}).")

    def _count(self, call: ToolCall, outcome: str, origin: Origin) -> None:
        if self._call_sender:
            self._call_sender.count(failures.tool_name(call), call.seconds, outcome, self._origin_fields(origin))

    def _origin_fields(self, origin: Origin) -> dict[str, str]:
        origin = replace(origin, server_version=self._release) if self._release else origin
        return origin.fields(self._sender.service.key)

    def _send(self, report: dict[str, Any], origin: Origin, *, automatic: bool) -> bool:
        """Spool the report, unless `before_send` drops it. Return False if the spool is full."""
        fields = self._origin_fields(origin)
        if trace_id := fields.pop("trace_id", None):
            report["context"]["trace_id"] = trace_id
        edited = self._edited(reports.complete(report | fields))
        return edited is None or self._sender.send(reports.encode(edited), automatic=automatic)

    def _edited(self, report: dict[str, Any]) -> dict[str, Any] | None:
        if self._before_send is None:
            return report
        try:
            edited = self._before_send(report)
            return None if edited is None else reports.complete(reports.normalize(edited))
        except Exception as fault:
            # The function may be there to remove something private, so the unedited report must not go.
            self._warnings.warn("before_send", f"Backchannel dropped a report, since before_send failed ({fault!r}).")
            return None
