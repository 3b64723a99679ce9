"""Share one private Postgres between processes, with two file locks that the kernel frees even after `kill -9`.

Each client process holds a shared lock on `users.lock`, and the supervisor stops Postgres once it gets that lock
exclusively. Postgres's processes hold `server.lock`, so a client that can take it knows that it must start Postgres.
"""

import fcntl
import logging
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from db.embedded.cluster import PORT, SOCKET_NAME, SUPERUSER, Cluster, open_folder, open_private
from domain.common.errors import Unavailable

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 300  # Crash recovery may replay gigabytes of WAL.
_POLL_SECONDS = 0.01
_MONITOR_SECONDS = 0.5
_MAX_SOCKET_PATH = 103  # on macOS; Linux allows 107


@contextmanager
def lease(cluster: Cluster) -> Iterator[str]:
    cluster.make_folder()
    with _socket_folder(cluster.data) as host:
        url = f"postgresql://{SUPERUSER}@/postgres?host={quote(str(host))}&port={PORT}"
        with _hold_users_lock(cluster):
            _await_ready(cluster, url)
            with _keep_running(cluster):
                yield url


@contextmanager
def _hold_users_lock(cluster: Cluster) -> Iterator[None]:
    try:
        with _lock(cluster.users_lock, fcntl.LOCK_SH):
            yield
    finally:
        with suppress(OSError):  # the folder may have been removed
            _await_stop_if_unused(cluster)


def _await_ready(cluster: Cluster, url: str) -> None:
    log_offset = cluster.log.stat().st_size if cluster.log.exists() else 0
    started = False
    for _ in _polling():
        with _lock(cluster.server_lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as server_lock:
            if server_lock is not None:
                if started:
                    raise cluster.startup_error(log_offset)
                if not cluster.data.exists():
                    cluster.create(server_lock)
                cluster.start(server_lock)
                started = True
        if cluster.pid_file_says_ready() and _accepts_connections(url):
            return
    raise Unavailable(f"The private Postgres was not ready after {_TIMEOUT_SECONDS} seconds (see {cluster.log})")


def _accepts_connections(url: str) -> bool:
    from psycopg import pq

    return pq.PGconn.ping(f"{url}&connect_timeout=5".encode()) == pq.Ping.OK


def _await_stop_if_unused(cluster: Cluster) -> None:
    """Make the last client wait for Postgres to stop, so that a container that exits with it shuts down cleanly."""
    for _ in _polling():
        if _is_free(cluster.server_lock, fcntl.LOCK_EX):
            return
        if not _is_free(cluster.users_lock, fcntl.LOCK_EX) and _is_free(cluster.users_lock, fcntl.LOCK_SH):
            return  # The lock is held in shared mode, so other clients remain.


@contextmanager
def _keep_running(cluster: Cluster) -> Iterator[None]:
    stopping = threading.Event()

    def monitor() -> None:
        pause = _MONITOR_SECONDS
        while not stopping.wait(pause):
            try:
                with _lock(cluster.server_lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as server_lock:
                    if server_lock is None:
                        if cluster.stop_if_updated():
                            logger.warning("Postgres has been updated, so the private one is being restarted")
                        pause = _MONITOR_SECONDS
                        continue
                    logger.warning("The private Postgres stopped; starting it again (see %s)", cluster.log)
                    cluster.start(server_lock)
            except (OSError, ValueError, Unavailable) as error:
                logger.error("Cannot restart the private Postgres: %s", error)
            pause = min(pause * 2, 10)

    thread = threading.Thread(target=monitor, name="restart-postgres", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def _socket_folder(data: Path) -> Iterator[Path]:
    """Yield the socket's folder, or a short symlink to it if libpq cannot use its path."""
    path = str(data / SOCKET_NAME)
    if len(path) <= _MAX_SOCKET_PATH and path.isascii() and "," not in path:
        yield data
        return
    # Use /tmp, because TMPDIR may also be too long.
    with tempfile.TemporaryDirectory(prefix="backchannel-", dir="/tmp") as name, open_folder(Path(name)) as held:
        fcntl.flock(held, fcntl.LOCK_SH)  # systemd's cleaner of old files spares a locked folder
        link = Path(name, "data")
        link.symlink_to(data)
        yield link


@contextmanager
def _lock(path: Path, operation: int) -> Iterator[int | None]:
    """Yield the locked file's descriptor, or None if the lock is taken. Children that inherit it keep the lock."""
    descriptor = open_private(path, os.O_RDWR | os.O_CREAT)
    try:
        try:
            fcntl.flock(descriptor, operation)
            locked = True
        except BlockingIOError:
            locked = False
        yield descriptor if locked else None
    finally:
        os.close(descriptor)


def _is_free(path: Path, operation: int) -> bool:
    with _lock(path, operation | fcntl.LOCK_NB) as descriptor:
        return descriptor is not None


def _polling() -> Iterator[None]:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(_POLL_SECONDS)
