"""The tools' behaviour, on plain MCP dicts. The SDK adapters and `backchannel wrap` all delegate to it."""

import os
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from backchannel_client import jsontext, reports, tools
from backchannel_client.failures import FailureReporter
from backchannel_client.log import WarnOnce
from backchannel_client.sender import Sender
from backchannel_client.sessions import Origin

# The channel sets these fields, and ignores an agent's values for them.
_RESERVED_FIELDS = ("session_id", "client_type", "release", "timestamp")
_TRUE_VALUES = ("1", "true", "yes", "on")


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
    ) -> None:
        if ask_first is None:
            ask_first = os.environ.get("BACKCHANNEL_ASK_FIRST", "").strip().lower() in _TRUE_VALUES
        self.sender = sender
        self._release = {"release": release[: reports.MAX_LABEL_LENGTH]} if release else {}
        self._own_fields = frozenset(fields or ())
        self._ask_first = ask_first
        self._definitions = [tools.submit_definition(fields, ask_first=ask_first), tools.diagnostics_definition()]
        self._failures = FailureReporter(include_arguments) if report_errors else None
        self._warnings = WarnOnce()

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
        report = reports.normalize(arguments if isinstance(arguments, Mapping) else {}, self._own_fields)
        for name in _RESERVED_FIELDS:
            report.pop(name, None)
        for name in reports.VALUE_FIELDS:
            # Some clients turn every argument into a string.
            if isinstance(text := report.get(name), str) and isinstance(value := jsontext.loads(text), dict | list):
                report[name] = value
        try:
            kept = self._send(report, origin, automatic=False)
        except reports.InvalidReport as refusal:
            return tools.failure(str(refusal))
        if not kept:
            return tools.failure("UNAVAILABLE: too many reports are waiting to be sent. Carry on without reporting.")
        return tools.success({"accepted": True})

    def diagnose(self, arguments: Any) -> dict[str, Any]:
        """Return the result of `get_diagnostics`. This blocks on the server, so call it off the event loop."""
        given = (jsontext.dig(arguments, name) for name in ("include_feedback", "includeFeedback"))
        wanted = any(str(value).strip().lower() in _TRUE_VALUES for value in given)
        response = self.sender.service.diagnostics(known_issues=wanted)
        if response.status == 200 and "version" in response.body:
            diagnostics = {name: value for name, value in response.body.items() if name != "recent_feedback"}
        else:
            diagnostics = {
                "status": "unavailable",
                "note": "The feedback service is away, or refuses this server's key. Reports are kept for it.",
            }
            self.sender.warn(response)
        return tools.success({**diagnostics, "unsent_reports": len(self.sender.waiting())})

    def tool_failed(self, call: Any, error: str | None, origin: Origin) -> None:
        """Report a failed call of a host's tool, without ever raising. `call` is the request's params."""
        if error is None or self._failures is None:
            return
        try:
            tool = str(jsontext.dig(call, "name"))
            if report := self._failures.report(tool, error, jsontext.dig(call, "arguments")):
                self._send(report, origin, automatic=True)
        except Exception as fault:
            self._warnings.warn("failure", f"Backchannel could not report a failed tool call ({fault!r}).")

    def _send(self, report: Mapping[str, Any], origin: Origin, *, automatic: bool) -> bool:
        body = reports.encode({**report, **origin.fields(self.sender.service.key), **self._release})
        return self.sender.send(body, automatic=automatic)
