"""What the channel does, in MCP's wire shapes. The SDK adapters and `backchannel wrap` only carry messages to it."""

import os
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from backchannel_client import jsontext, reports, tools, wording
from backchannel_client.failures import Failures
from backchannel_client.notices import Notices
from backchannel_client.sender import Sender
from backchannel_client.sessions import Origin

# What the channel fills in is not the agent's to choose.
_NOT_FROM_AGENTS = ("session_id", "client_type", "release", "timestamp")
_YES = ("1", "true", "yes", "on")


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
            ask_first = os.environ.get("BACKCHANNEL_ASK_FIRST", "").strip().lower() in _YES
        self.sender = sender
        self._release = {"release": release[: reports.LONGEST_LABEL]} if release else {}
        self._own_fields = frozenset(fields or ())
        self._ask_first = ask_first
        self._definitions = [tools.submit_definition(fields, ask_first), tools.diagnostics_definition()]
        self._failures = Failures(include_arguments) if report_errors else None
        self._notices = Notices()

    def instructions(self, hosts_own: Any) -> str:
        # Instructions go out before the host's tools are known, so they allow for a clash.
        tool = f"{tools.SUBMIT} (or {tools.CLASH_PREFIX}{tools.SUBMIT}, if that is listed)"
        ours = wording.instructions(ask_first=self._ask_first, tool=tool)
        return f"{hosts_own}\n\n{ours}" if hosts_own else ours

    def definitions(self, host_tools: Collection[str]) -> list[dict[str, Any]]:
        """Our tools, to be listed after the host's."""
        definitions = deepcopy(self._definitions)
        for definition in definitions:
            usual = definition["name"]
            listed = definition["name"] = tools.listed_name(usual, host_tools)
            if listed != usual:
                self._notices.warn(usual, f"The server has its own {usual}, so Backchannel's is listed as {listed}.")
        return definitions

    def submit(self, arguments: Any, origin: Origin) -> dict[str, Any]:
        """The result of `submit_feedback`."""
        report = reports.arrange(arguments if isinstance(arguments, Mapping) else {}, self._own_fields)
        for name in _NOT_FROM_AGENTS:
            report.pop(name, None)
        for name in reports.VALUE_FIELDS:
            # Some clients turn every argument into a string.
            if isinstance(text := report.get(name), str) and isinstance(value := jsontext.loads(text), dict | list):
                report[name] = value
        try:
            kept = self._send(report, origin, automatic=False)
        except reports.RefusedReport as refusal:
            return tools.failure(str(refusal))
        if not kept:
            return tools.failure("UNAVAILABLE: too many reports are waiting to be sent. Carry on without reporting.")
        return tools.success({"accepted": True})

    def diagnose(self, arguments: Any) -> dict[str, Any]:
        """The result of `get_diagnostics`. It waits for the server, so call it off the event loop."""
        given = (jsontext.dig(arguments, name) for name in ("include_feedback", "includeFeedback"))
        wanted = any(str(value).strip().lower() in _YES for value in given)
        answer = self.sender.service.diagnostics(known_issues=wanted)
        if answer.status == 200 and "version" in answer.body:
            diagnostics = {name: value for name, value in answer.body.items() if name != "recent_feedback"}
        else:
            diagnostics = {
                "status": "unavailable",
                "note": "The feedback service is away, or refuses this server's key. Reports are kept for it.",
            }
            self.sender.warn(answer)
        return tools.success({**diagnostics, "unsent_reports": len(self.sender.waiting())})

    def tool_failed(self, call: Any, error: str | None, origin: Origin) -> None:
        """Report a failure of the host's tool; `call` is the request's params. Never raises."""
        if error is None or self._failures is None:
            return
        try:
            tool = str(jsontext.dig(call, "name"))
            if report := self._failures.report(tool, error, jsontext.dig(call, "arguments")):
                self._send(report, origin, automatic=True)
        except Exception as fault:
            self._notices.warn("failure", f"Backchannel could not report a failed tool call ({fault!r}).")

    def _send(self, report: Mapping[str, Any], origin: Origin, *, automatic: bool) -> bool:
        body = reports.encode({**report, **origin.fields(self.sender.service.key), **self._release})
        return self.sender.send(body, automatic=automatic)
