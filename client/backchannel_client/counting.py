"""Send the name, time, duration and outcome of each tool call, in batches."""

import json
import threading
import time
import uuid
from datetime import datetime, timezone
from typing import Any

from backchannel_client.definition import DEFINITION
from backchannel_client.outcomes import ToolCall
from backchannel_client.sender import Sender, shared_sender
from backchannel_client.spool import Spool

_CALLS = DEFINITION["calls"]


class CallSender(Sender):
    """Has a spool and a thread of its own, so that calls neither displace reports nor delay them."""

    path = "/api/calls"
    contents = "calls"
    files_per_request = 1

    def reset(self) -> None:
        super().reset()
        self._queue_lock = threading.Lock()
        self._queue: list[dict[str, Any]] = []

    def _find_other_keys(self) -> list[str]:
        """The sender of reports moves both kinds of file."""
        return []

    def count(self, call: ToolCall, outcome: str, origin: dict[str, str]) -> None:
        """Queue a call that has just ended. The first call of a batch sets the timer that spools it."""
        counted = {
            # Ids that start with the time are adjacent in the server's index.
            "id": f"{time.time_ns() // 1_000_000:x}-{uuid.uuid4().hex}",
            "tool_name": call.label,
            "started_at": datetime.fromtimestamp(
                time.time() - (time.perf_counter() - call.started), timezone.utc
            ).isoformat(),
            "duration_ms": round(call.seconds * 1000, 3),
            "outcome": outcome,
            **origin,
        }
        with self._queue_lock:
            if not self._queue:
                timer = threading.Timer(_CALLS["batch_seconds"], self._spool_queue)
                timer.daemon = True
                timer.start()
            if len(self._queue) < _CALLS["queue_size"]:
                self._queue.append(counted)
            else:
                self._warnings.warn("queue", "Tool calls come too fast for Backchannel to count them all.")

    def flush(self, deadline: float) -> bool:
        """Send what there is time for. Callers ask whether reports remain, so the answer is always True."""
        self._spool_queue()
        super().flush(deadline)
        return True

    def _spool_queue(self) -> None:
        # The lock is held throughout, or a flush could return while the timer is still writing.
        with self._queue_lock:
            calls, self._queue = self._queue, []
            for start in range(0, len(calls), size := _CALLS["batch_size"]):
                self.send(json.dumps({"calls": calls[start : start + size]}, separators=(",", ":")).encode())


def call_sender_for(reports: Sender) -> CallSender:
    bounds = _CALLS["spool"]
    folder = reports.spool.folder / bounds["folder"]
    return shared_sender(CallSender, reports.service, Spool(folder, reports.spool.program, bounds))
