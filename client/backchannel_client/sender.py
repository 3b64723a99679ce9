"""The background thread that sends spooled reports to the server."""

import atexit
import os
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from backchannel_client.log import WarnOnce, logger
from backchannel_client.service import NO_KEY, Response, Service
from backchannel_client.spool import Spool, spool_folder

# MCP clients give a stdio server two seconds to exit before they signal it.
EXIT_FLUSH_SECONDS = 1.5
_FIRST_BACKOFF = 0.25
_MAX_BACKOFF = 15.0
# Other processes may leave reports behind in a shared spool.
_IDLE_POLL_SECONDS = 5.0
_FLUSH_POLL_SECONDS = 0.02
_OUTAGE_STATUSES = (0, 401, 429, 502, 503, 504)


class Sender:
    def __init__(self, service: Service, spool: Spool) -> None:
        self.service = service
        self.spool = spool
        self._warnings = WarnOnce()
        self.reset()

    def reset(self) -> None:
        """Reinitialize the state. A forked child needs this, since it inherits held locks but no threads."""
        self._start_lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._arrived = threading.Event()
        self._skip_backoff = threading.Event()
        self._failures = 0
        self._backoff = _FIRST_BACKOFF
        self._retry_at = 0.0
        self._failed_attempts: Counter[str] = Counter()
        self._undeletable: set[str] = set()
        self.spool.reset()

    def start(self) -> None:
        with self._start_lock:
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="backchannel-sender", daemon=True)
                # No thread can start while the interpreter shuts down; the spool keeps the report for next time.
                with suppress(RuntimeError):
                    thread.start()
                    self._thread = thread

    def send(self, body: bytes, *, automatic: bool = False) -> bool:
        """Spool the report and wake the thread. Return False if the spool is full."""
        kept = self.spool.add(body, automatic=automatic)
        if not self.service.has_key:
            self.spool.mark_rejected()
        self.start()
        self._arrived.set()
        return kept

    def waiting(self) -> list[str]:
        return [name for name in self.spool.names() if name not in self._undeletable]

    def flush(self, deadline: float) -> bool:
        """Wait for the reports spooled so far. Give up if an attempt fails or `Retry-After` passes the deadline."""
        pending, failures = set(self.waiting()), self._failures
        if pending and self._retry_at < deadline:
            self.start()
            self._skip_backoff.set()
            while pending and self._failures == failures and time.monotonic() < deadline:
                self._arrived.set()
                time.sleep(_FLUSH_POLL_SECONDS)
                pending.intersection_update(self.waiting())
        return not pending

    def _run(self) -> None:
        self.spool.delete_partial_files()
        if self.service.has_key:
            self.spool.adopt_rejected()
        else:
            self.warn(NO_KEY)
        while True:
            self._arrived.clear()
            try:
                failure = self._drain()
            except Exception as error:
                failure = Response(0, {"error": repr(error)})
            if failure is None:
                self._arrived.wait(_IDLE_POLL_SECONDS)
            else:
                self._back_off(failure)

    def _drain(self) -> Response | None:
        """Send spooled reports, and return the first failure. Those that failed before go last, to block no others."""
        names = self.waiting()
        for name in sorted(names, key=lambda name: self._failed_attempts[name]):
            with self.spool.claim(name) as body:
                if body is None:
                    continue
                response = self.service.submit(body)
                if _is_invalid_report(response):
                    self._warnings.warn(
                        response.reason, f"Backchannel refused a report, now dropped ({response.reason})."
                    )
                elif not _is_receipt(response):
                    self._failed_attempts[name] += response.status not in _OUTAGE_STATUSES
                    return response
                self.spool.mark_accepted()
                removed = self.spool.remove(name)
            # Windows deletes no file that is open.
            if not removed and not self.spool.remove(name):
                self._undeletable.add(name)
            self._backoff = _FIRST_BACKOFF
        self._failed_attempts.clear()
        if names and not self.waiting() and self._warnings.reset("outage"):
            logger.info("Backchannel has received the reports that were waiting.")
        return None

    def _back_off(self, failure: Response) -> None:
        if _is_bad_key(failure):
            self.spool.mark_rejected()
        self.warn(failure)
        self._retry_at = time.monotonic() + failure.retry_after
        self._skip_backoff.clear()
        self._failures += 1
        time.sleep(failure.retry_after)
        self._skip_backoff.wait(self._backoff * random.uniform(0.5, 1.0))
        self._backoff = min(self._backoff * 2, _MAX_BACKOFF)

    def warn(self, failure: Response) -> None:
        self._warnings.warn(
            "outage",
            f"Backchannel at {self.service.url} is not taking reports ({failure.reason}). "
            f"They are kept in {self.spool.folder} until it does.",
        )


def _is_receipt(response: Response) -> bool:
    """Check the body too, since a wrong address or a captive portal can also answer 200."""
    return 200 <= response.status < 300 and response.body.get("accepted") is True


def _is_invalid_report(response: Response) -> bool:
    """Return whether the report itself is at fault, rather than the key, the address or the server."""
    return response.status == 413 or (response.status == 400 and response.body.get("code") == "INVALID_INPUT")


def _is_bad_key(response: Response) -> bool:
    """Return whether the key was rejected. Only its text sets a refused Host header's FORBIDDEN apart."""
    return response.body.get("code") in ("UNAUTHENTICATED", "FORBIDDEN") and "ALLOWED_HOSTS" not in response.reason


_senders: dict[Path, Sender] = {}


def sender_for(service: Service, spool_dir: str | os.PathLike[str] | None = None, program: str | None = None) -> Sender:
    """Return this process's sender for the spool. `program` identifies the reports' owner if the key changes."""
    folder = spool_folder(service, spool_dir)
    if folder not in _senders:
        program = program or getattr(sys.modules.get("__main__"), "__file__", None) or sys.executable
        _senders.setdefault(folder, Sender(service, Spool(folder, program)))
    return _senders[folder]


def flush_all(timeout: float = EXIT_FLUSH_SECONDS) -> bool:
    deadline = time.monotonic() + timeout
    flushed = [sender.flush(deadline) for sender in list(_senders.values())]
    return all(flushed)


def _reset_all() -> None:
    for sender in _senders.values():
        sender.reset()


atexit.register(flush_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_all)
