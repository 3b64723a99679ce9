"""The on-disk queue of unsent reports, or of batches of calls: one file each, in a folder that processes may share."""

import hashlib
import os
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from backchannel_client.definition import DEFINITION
from backchannel_client.log import WarnOnce
from backchannel_client.service import Service

if sys.platform != "win32":
    import fcntl

_SPOOL = DEFINITION["spool"]
_CALLS_FOLDER = DEFINITION["calls"]["spool"]["folder"]


def spool_folder(service: Service, root: str | os.PathLike[str] | None = None) -> Path:
    """Return the folder for this address and key, so that no report goes to another server or project."""
    root = root or os.environ.get("BACKCHANNEL_SPOOL_DIR") or _state_folder() / "backchannel" / "spool"
    return Path(os.path.expanduser(root)).absolute() / _digest(service.url) / _digest(service.key)  # noqa: PTH111


def _state_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or "~/AppData/Local")
    if sys.platform == "darwin":
        return Path("~/Library/Application Support")
    return Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


class Spool:
    """A queue of files named `TIME-RANDOM-SIZE.json`. It falls back on memory while the disk cannot be written."""

    def __init__(self, folder: Path, program: str, bounds: Mapping[str, Any] = _SPOOL) -> None:
        self.folder = folder
        self.program = program
        self._bounds = bounds
        self._rejection_marker = f"rejected-{_digest(program)}"
        self._warnings = WarnOnce()
        self.reset()

    def reset(self) -> None:
        """Reinitialize the state. A forked child leaves the reports in memory for its parent to send."""
        self._lock = threading.Lock()
        self._memory: dict[str, bytes] = {}
        self._reports = self._bytes = 0
        self._recount_at = 0.0

    def add(self, body: bytes, *, automatic: bool = False) -> bool:
        """Store a report. Return False if the spool is full."""
        name = f"{time.time_ns():020}-{uuid.uuid4().hex}-{len(body)}.json"
        # Automatic reports stop early, so that a failing tool cannot crowd out what agents write.
        share = _SPOOL["automatic_share"] if automatic else 1.0
        with self._lock:
            if time.monotonic() >= self._recount_at:
                self._recount()
            fits = self._fits(self._reports + 1, self._bytes + len(body), share)
            kept = fits and self._store(name, body, share)
            if kept:
                self._reports += 1
                self._bytes += len(body)
        if not kept:
            self._warnings.warn("full", f"Backchannel's spool {self.folder} is full; what is new is dropped.")
        return kept

    def names(self) -> list[str]:
        """List the reports, oldest first."""
        names = sorted([*self._memory.copy(), *_reports_in(self.folder)])
        if not names:
            self._warnings.reset("full")
        return names

    @contextmanager
    def claim(self, name: str) -> Iterator[bytes | None]:
        """Lock a report and yield its body, or None if another process has sent it or is sending it.

        The lock only saves requests: a report that is sent twice is still stored once.
        """
        if name in self._memory:
            yield self._memory[name]
            return
        try:
            file = (self.folder / name).open("rb")
        except OSError:
            yield None
            return
        with file, _file_lock(file.fileno()) as locked:
            yield file.read() if locked and os.fstat(file.fileno()).st_nlink else None

    def remove(self, name: str) -> bool:
        """Delete a report. Return False if its file cannot be deleted."""
        if self._memory.pop(name, None) is None:
            try:
                (self.folder / name).unlink(missing_ok=True)
            except OSError:
                return False
        with self._lock:
            self._reports -= 1
            self._bytes -= size_of(name)
        return True

    def mark_rejected(self) -> None:
        """Record that the key was rejected, so that the same program may send these reports with its next key."""
        with suppress(OSError):
            (self.folder / self._rejection_marker).touch(mode=0o600)

    def is_marked_rejected(self) -> bool:
        return os.path.exists(self.folder / self._rejection_marker)  # noqa: PTH110

    def mark_accepted(self) -> None:
        with suppress(OSError):
            (self.folder / self._rejection_marker).unlink()

    def adopt_rejected(self) -> None:
        """Move in the reports that this program spooled for the same server under a rejected key."""
        with suppress(OSError):
            for marker in list(self.folder.parent.glob(f"*/{self._rejection_marker}")):
                if marker.parent != self.folder:
                    self._move_in(marker.parent, self.folder)
                    marker.unlink(missing_ok=True)

    def other_keys(self) -> list[str]:
        """List the digests of the other keys under which reports or calls wait for the same server."""
        with suppress(OSError):
            others = [other for other in self.folder.parent.glob("[0-9a-f]" * 16) if other != self.folder]
            return [other.name for other in others if _reports_in(other) or _reports_in(other / _CALLS_FOLDER)]
        return []

    def adopt(self, key_digest: str) -> None:
        """Move in the reports and calls that wait under another key of the same project."""
        for part in ("", _CALLS_FOLDER):
            with suppress(OSError):
                self._move_in(self.folder.parent / key_digest / part, self.folder / part)

    def _move_in(self, source: Path, target: Path) -> None:
        if names := _reports_in(source):
            self._make_folder()
            target.mkdir(mode=0o700, exist_ok=True)
        for name in names:
            with suppress(FileNotFoundError):
                (source / name).replace(target / name)

    def delete_partial_files(self) -> None:
        """Delete the files that killed processes left half-written."""
        with suppress(OSError):
            for partial in self.folder.glob("*.partial"):
                if partial.stat().st_mtime < time.time() - _SPOOL["abandoned_seconds"]:
                    partial.unlink()

    def _recount(self) -> None:
        names = self.names()
        self._reports, self._bytes = len(names), sum(map(size_of, names))
        self._recount_at = time.monotonic() + _SPOOL["recount_seconds"]

    def _fits(self, files: int, size: int, share: float) -> bool:
        return bool(files <= self._bounds["files"] * share and size <= self._bounds["bytes"] * share)

    def _store(self, name: str, body: bytes, share: float) -> bool:
        try:
            self._write(name, body)
        except OSError as error:
            self._warnings.warn(
                "disk",
                f"Backchannel cannot write to {self.folder} ({error}), so unsent reports will not outlive this "
                "process. Set BACKCHANNEL_SPOOL_DIR to a writable folder.",
            )
            held = self._memory.copy()
            if not self._fits(len(held) + 1, sum(map(len, held.values())) + len(body), share * _SPOOL["memory_share"]):
                return False
            self._memory[name] = body
        return True

    def _write(self, name: str, body: bytes) -> None:
        if not self.folder.is_dir():
            self._make_folder()
        partial = self.folder / f"{name}.partial"
        try:
            with open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(body)
            partial.replace(self.folder / name)
        except OSError:
            partial.unlink(missing_ok=True)
            raise

    def _make_folder(self) -> None:
        for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def size_of(name: str) -> int:
    size = name.removesuffix(".json").rpartition("-")[2]
    return int(size) if size.isdecimal() else 0


def _reports_in(folder: Path) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if name.endswith(".json")]  # noqa: PTH208
    except OSError:
        return []


@contextmanager
def _file_lock(descriptor: int) -> Iterator[bool]:
    """Take a non-blocking flock, and yield False if another process holds it. Without flock, always yield True."""
    if sys.platform == "win32":
        yield True
        return
    taken = False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        taken = isinstance(error, BlockingIOError)
    try:
        yield not taken
    finally:
        # Closing is not enough: a process forked meanwhile shares the descriptor.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
