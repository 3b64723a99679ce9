"""Add the fields that the owner's options and the session give to each report and counted call, and queue it."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from backchannel_client import reports
from backchannel_client.counting import call_sender_for
from backchannel_client.definition import LIMITS
from backchannel_client.log import WarnOnce
from backchannel_client.outcomes import ToolCall
from backchannel_client.sender import Sender
from backchannel_client.sessions import Origin

BeforeSend = Callable[[dict[str, Any]], Mapping[str, Any] | None]
"""Takes a report as `POST /api/feedback` does, and returns the report to send, or None to drop it."""

UserId = str | Callable[[], object]
"""A text, or a function that is called during each call and returns the user's id or None."""


class Stamper:
    def __init__(
        self,
        sender: Sender,
        *,
        release: str | None = None,
        environment: str | None = None,
        user_id: UserId | None = None,
        before_send: BeforeSend | None = None,
        count_calls: bool = False,
    ) -> None:
        for name, function in (("before_send", before_send), ("user_id", user_id)):
            if inspect.iscoroutinefunction(function):
                raise TypeError(f"{name} must be a plain function, not an async one.")
        self._sender = sender
        self._call_sender = call_sender_for(sender) if count_calls and sender.service.has_key else None
        self.counts_calls = self._call_sender is not None
        owners = {
            "release": release,
            "environment": environment or os.environ.get("BACKCHANNEL_ENVIRONMENT", "").strip(),
        }
        self._fixed = {name: str(value)[: LIMITS["label_length"]] for name, value in owners.items() if value}
        self._user_id = user_id
        self._before_send = before_send
        self._warnings = WarnOnce()

    def start(self) -> None:
        """Begin to send, starting with what earlier processes left in the spool."""
        self._sender.start()
        if self._call_sender:
            self._call_sender.start()

    def count(self, call: ToolCall, outcome: str, origin: Origin) -> None:
        if self._call_sender:
            self._call_sender.count(call, outcome, self._fields(origin))

    def pinned(self, origin: Origin) -> Origin:
        """Read the user's id now, for a call that will end after its request."""
        return replace(origin, user_id=self._user_of(origin))

    def stamped(self, report: dict[str, Any], origin: Origin) -> dict[str, Any]:
        """Add when and where the report was made."""
        fields = self._fields(origin)
        fields.pop("trace_id", None)
        context = report["context"] | origin.trace(with_spans="failure_kind" in report)
        return report | fields | {"context": context, "timestamp": datetime.now(timezone.utc)}

    def send(self, report: dict[str, Any], *, automatic: bool) -> bool:
        """Spool the report, unless `before_send` drops it. Return False if the spool is full."""
        edited = self._edited(reports.complete(report))
        return edited is None or self._sender.send(reports.encode(edited), automatic=automatic)

    def _fields(self, origin: Origin) -> dict[str, str]:
        fields = origin.fields(self._sender.service.key) | self._fixed
        if self._user_id is not None and (user := self._user_of(origin)):
            fields["user_id"] = user
        return fields

    def _user_of(self, origin: Origin) -> str:
        if origin.user_id is not None:
            return origin.user_id
        try:
            user = self._user_id() if callable(self._user_id) else self._user_id
        except Exception as fault:
            self._warnings.warn("user_id", f"Backchannel leaves out the user, since user_id failed ({fault!r}).")
            return ""
        return "" if user is None else str(user)[: LIMITS["label_length"]]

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
