"""The tools' behaviour, on plain MCP dicts. The SDK adapters and the gateway all delegate to it."""

import os
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from backchannel_client import reports, tools
from backchannel_client.definition import DEFINITION, is_true
from backchannel_client.log import WarnOnce
from backchannel_client.recorder import Ignore, Recorder
from backchannel_client.sender import Sender
from backchannel_client.sessions import Origin
from backchannel_client.stamper import Stamper

_RESULTS = DEFINITION["results"]


class Channel:
    def __init__(
        self,
        sender: Sender,
        *,
        fields: tools.Fields | None = None,
        ask_first: bool | None = None,
        report_errors: bool = True,
        include_arguments: bool = False,
        ignore: Ignore = (),
        **stamper_options: Any,
    ) -> None:
        if ask_first is None:
            ask_first = is_true(os.environ.get("BACKCHANNEL_ASK_FIRST"))
        self._sender = sender
        self._stamper = Stamper(sender, **stamper_options)
        self._own_fields = frozenset(fields or ())
        self._ask_first = ask_first
        self._definitions = [tools.submit_definition(fields or {}, ask_first=ask_first), tools.diagnostics_definition()]
        self._warnings = WarnOnce()
        self.recorder = Recorder(
            self._stamper, report_errors=report_errors, include_arguments=include_arguments, ignore=ignore
        )

    def start(self) -> None:
        self._stamper.start()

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
            report = reports.from_agent(arguments, self._own_fields)
            self.recorder.add_last_call(report, origin)
            kept = self._stamper.send(self._stamper.stamped(report, origin), automatic=False)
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
