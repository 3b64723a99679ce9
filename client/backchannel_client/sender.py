"""The background thread that sends spooled reports to the server."""

import atexit
import os
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar, cast

from backchannel_client.definition import DEFINITION
from backchannel_client.log import WarnOnce, logger
from backchannel_client.service import NO_KEY, Response, Service
from backchannel_client.spool import Spool, size_of, spool_folder

_SENDER = DEFINITION["sender"]
_FLUSH_POLL_SECONDS = 0.02


class Sender:
    path = "/api/feedback"
    contents = "reports"
    files_per_request: int = _SENDER["batch_reports"]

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
        self._key_rejected = False
        self._backoff = _SENDER["first_backoff_seconds"]
        self._retry_at = 0.0
        self._failed_attempts: Counter[str] = Counter()
        self._undeletable: set[str] = set()
        self._other_keys: list[str] = []
        self.spool.reset()

    def start(self) -> None:
        with self._start_lock:
            if self._thread is None:
                self._other_keys = self._find_other_keys()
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

    @property
    def key_rejected(self) -> bool:
        """Whether the key is missing, or was rejected when this program last used it."""
        return not self.service.has_key or self._key_rejected or self.spool.is_marked_rejected()

    def waiting(self) -> list[str]:
        return [name for name in self.spool.names() if name not in self._undeletable]

    def flush(self, deadline: float) -> bool:
        """Wait for the reports spooled so far. Give up if an attempt fails or `Retry-After` passes the deadline."""
        failures = self._failures
        if self._find_other_keys() and self._retry_at < deadline:
            self.start()
            self._skip_backoff.set()
            while self._other_keys and self._failures == failures and time.monotonic() < deadline:
                time.sleep(_FLUSH_POLL_SECONDS)
        if (pending := set(self.waiting())) and self._retry_at < deadline:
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
            self.record_failure(NO_KEY)
        while True:
            self._arrived.clear()
            try:
                failure = self._adopt_from_other_keys() or self._drain()
            except Exception as error:
                failure = Response(0, {"error": repr(error)})
            if failure is None:
                # Other processes may leave files behind in a shared spool.
                self._arrived.wait(_SENDER["idle_poll_seconds"])
            else:
                self._back_off(failure)

    def _find_other_keys(self) -> list[str]:
        return self.spool.other_keys()[: _SENDER["keys_per_request"]] if self.service.has_key else []

    def _adopt_from_other_keys(self) -> Response | None:
        """Take over what waits under other keys, such as an earlier release's, if the server knows them as ours."""
        if self._other_keys:
            response = self.service.recognize_keys(self._other_keys)
            if response.status in _SENDER["outage_statuses"]:
                return response
            for digest in self._other_keys:
                if digest in response.body.get("digests", ()):
                    self.spool.adopt(digest)
            self._other_keys = []
        return None

    def _drain(self) -> Response | None:
        """Send spooled reports, and return the first failure. Those that failed before go last, to block no others."""
        names = self.waiting()
        for batch in self._batches(sorted(names, key=lambda name: self._failed_attempts[name])):
            with ExitStack() as claims:
                claimed = ((name, claims.enter_context(self.spool.claim(name))) for name in batch)
                done, failure = self._deliver({name: body for name, body in claimed if body is not None})
                left = [name for name in done if not self.spool.remove(name)]
            # Windows deletes no file that is open.
            self._undeletable.update(name for name in left if not self.spool.remove(name))
            if done:
                self._key_rejected = False
                self.spool.mark_accepted()
                self._backoff = _SENDER["first_backoff_seconds"]
            if failure:
                return failure
        self._failed_attempts.clear()
        if names and not self.waiting() and self._warnings.reset("outage"):
            logger.info("Backchannel has received the %s that were waiting.", self.contents)
        return None

    def _batches(self, names: list[str]) -> Iterator[list[str]]:
        """Cut the names into runs that fit a request. A file that has failed goes alone."""
        batch: list[str] = []
        size = 0
        for name in names:
            size += size_of(name)
            is_full = len(batch) == self.files_per_request or size > _SENDER["batch_bytes"]
            if batch and (is_full or self._failed_attempts[name]):
                yield batch
                batch, size = [], size_of(name)
            batch.append(name)
        yield batch

    def _deliver(self, bodies: Mapping[str, bytes]) -> tuple[list[str], Response | None]:
        """Return the files that are done with, and the failure that stopped the rest.

        What a batch does not get accepted is sent singly. That way one bad report holds back no other.
        """
        done: list[str] = []
        if len(bodies) > 1:
            response = self.service.post(_SENDER["batch_path"], b'{"reports":[%s]}' % b",".join(bodies.values()))
            if response.retry_after:
                return done, response
            done = response.accepted_among(list(bodies))
        for name in [name for name in bodies if name not in done]:
            response = self.service.post(self.path, bodies[name])
            if response.rejects_body:
                message = f"Backchannel refused some {self.contents}, now dropped ({response.reason})."
                self._warnings.warn(response.reason, message)
            elif not response.is_receipt:
                self._failed_attempts[name] += response.status not in _SENDER["outage_statuses"]
                return done, response
            done.append(name)
        return done, None

    def _back_off(self, failure: Response) -> None:
        self.record_failure(failure)
        self._retry_at = time.monotonic() + failure.retry_after
        self._skip_backoff.clear()
        self._failures += 1
        time.sleep(failure.retry_after)
        self._skip_backoff.wait(self._backoff * random.uniform(0.5, 1.0))
        self._backoff = min(self._backoff * 2, _SENDER["max_backoff_seconds"])

    def record_failure(self, failure: Response) -> None:
        if failure.rejects_key:
            self._key_rejected = True
            self.spool.mark_rejected()
        self._warnings.warn(
            "outage",
            f"Backchannel at {self.service.url} is not taking {self.contents} ({failure.reason}). "
            f"They are kept in {self.spool.folder} until it does.",
        )


AnySender = TypeVar("AnySender", bound=Sender)

_senders: dict[Path, Sender] = {}
# These functions queue what they have been holding back.
before_flush: list[Callable[[], None]] = []


def sender_for(service: Service, spool_dir: str | os.PathLike[str] | None = None, program: str | None = None) -> Sender:
    """Return this process's sender of reports. `program` identifies the reports' owner if the key changes."""
    program = program or getattr(sys.modules.get("__main__"), "__file__", None) or sys.executable
    return shared_sender(Sender, service, Spool(spool_folder(service, spool_dir), program))


def shared_sender(kind: type[AnySender], service: Service, spool: Spool) -> AnySender:
    """Return this process's sender for the spool's folder, and create it on first use."""
    if spool.folder not in _senders:
        _senders.setdefault(spool.folder, kind(service, spool))
    return cast(AnySender, _senders[spool.folder])


def flush_all(timeout: float = _SENDER["exit_flush_seconds"]) -> bool:
    """Flush reports, then calls. The default fits the two seconds that MCP clients give a stdio server to exit."""
    deadline = time.monotonic() + timeout
    for release_held in before_flush:
        release_held()
    reports_first = sorted(_senders.copy().values(), key=lambda sender: sender.contents != Sender.contents)
    flushed = [sender.flush(deadline) for sender in reports_first]
    return all(flushed)


def _reset_all() -> None:
    for sender in _senders.values():
        sender.reset()


atexit.register(flush_all)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_all)
