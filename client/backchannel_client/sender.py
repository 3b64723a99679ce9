"""The background thread that empties a spool into the server."""

import atexit
import os
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from backchannel_client.notices import Notices, logger
from backchannel_client.service import NO_KEY, Answer, Service
from backchannel_client.spool import Spool, spool_folder

# MCP clients give a stdio server two seconds to leave before they signal it.
EXIT_FLUSH_SECONDS = 1.5
_FIRST_BACKOFF = 0.25
_LONGEST_BACKOFF = 15.0
# Other processes may leave reports behind in a shared spool.
_IDLE_LOOK_SECONDS = 5.0
_FLUSH_LOOK_SECONDS = 0.02
_NOT_ABOUT_THE_REPORT = (0, 401, 429, 502, 503, 504)


class Sender:
    def __init__(self, service: Service, spool: Spool) -> None:
        self.service = service
        self.spool = spool
        self._notices = Notices()
        self.reset()

    def reset(self) -> None:
        """Threads don't survive a fork, and the locks that they held stay locked."""
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._arrived = threading.Event()
        self._hurry = threading.Event()
        self._failures = 0
        self._backoff = _FIRST_BACKOFF
        self._silent_until = 0.0
        self._strikes: Counter[str] = Counter()
        self._undeletable: set[str] = set()
        self.spool.reset()

    def start(self) -> None:
        with self._starting:
            if self._thread is None:
                thread = threading.Thread(target=self._run, name="backchannel-sender", daemon=True)
                # No thread can start while the interpreter shuts down; the spool keeps the report for next time.
                with suppress(RuntimeError):
                    thread.start()
                    self._thread = thread

    def send(self, body: bytes, *, automatic: bool = False) -> bool:
        """Return as soon as the report is in the spool; False if it is full."""
        kept = self.spool.add(body, automatic=automatic)
        if not self.service.has_key:
            self.spool.mark_rejected()
        self.start()
        self._arrived.set()
        return kept

    def waiting(self) -> list[str]:
        return [name for name in self.spool.names() if name not in self._undeletable]

    def flush(self, deadline: float) -> bool:
        """Wait for the reports made so far. Gives up at once when an attempt fails or the server asked for time."""
        awaited, failures = set(self.waiting()), self._failures
        if awaited and self._silent_until < deadline:
            self.start()
            self._hurry.set()
            while awaited and self._failures == failures and time.monotonic() < deadline:
                self._arrived.set()
                time.sleep(_FLUSH_LOOK_SECONDS)
                awaited.intersection_update(self.waiting())
        return not awaited

    def _run(self) -> None:
        self.spool.sweep()
        if self.service.has_key:
            self.spool.adopt_rejected()
        else:
            self.warn(NO_KEY)
        while True:
            self._arrived.clear()
            try:
                failure = self._drain()
            except Exception as error:
                failure = Answer(0, {"error": repr(error)})
            if failure is None:
                self._arrived.wait(_IDLE_LOOK_SECONDS)
            else:
                self._back_off(failure)

    def _drain(self) -> Answer | None:
        """Send what is waiting, up to the first failure. Reports that failed before go last, so they block nothing."""
        names = self.waiting()
        for name in sorted(names, key=lambda name: self._strikes[name]):
            with self.spool.claim(name) as body:
                if body is None:
                    continue
                answer = self.service.submit(body)
                if _is_refusal(answer):
                    self._notices.warn(answer.reason, f"Backchannel refused a report, now dropped ({answer.reason}).")
                elif not _is_receipt(answer):
                    self._strikes[name] += answer.status not in _NOT_ABOUT_THE_REPORT
                    return answer
                self.spool.mark_accepted()
                removed = self.spool.remove(name)
            # Windows deletes no file that is open.
            if not removed and not self.spool.remove(name):
                self._undeletable.add(name)
            self._backoff = _FIRST_BACKOFF
        self._strikes.clear()
        if names and not self.waiting() and self._notices.settle("outage"):
            logger.info("Backchannel has received the reports that were waiting.")
        return None

    def _back_off(self, failure: Answer) -> None:
        if _is_bad_key(failure):
            self.spool.mark_rejected()
        self.warn(failure)
        self._silent_until = time.monotonic() + failure.retry_after
        self._hurry.clear()
        self._failures += 1
        time.sleep(failure.retry_after)
        self._hurry.wait(self._backoff * random.uniform(0.5, 1.0))
        self._backoff = min(self._backoff * 2, _LONGEST_BACKOFF)

    def warn(self, failure: Answer) -> None:
        self._notices.warn(
            "outage",
            f"Backchannel at {self.service.url} is not taking reports ({failure.reason}). "
            f"They are kept in {self.spool.folder} until it does.",
        )


def _is_receipt(answer: Answer) -> bool:
    """A wrong address or a captive portal can answer 200 too."""
    return 200 <= answer.status < 300 and answer.body.get("accepted") is True


def _is_refusal(answer: Answer) -> bool:
    """Whether the report itself is at fault, rather than the key, the address or the server."""
    return answer.status == 413 or (answer.status == 400 and answer.body.get("code") == "INVALID_INPUT")


def _is_bad_key(answer: Answer) -> bool:
    """Neither a proxy's 401 nor a refused Host header says anything about the key."""
    return answer.body.get("code") in ("UNAUTHENTICATED", "FORBIDDEN") and "ALLOWED_HOSTS" not in answer.reason


_senders: dict[Path, Sender] = {}


def sender_for(service: Service, spool_dir: str | os.PathLike[str] | None = None, program: str | None = None) -> Sender:
    """This process's one sender for the spool. `program` says whose reports these are, should the key change."""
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
