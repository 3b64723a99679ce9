"""Sharing one private Postgres between processes, by two file locks that the kernel frees even after `kill -9`.

Each user holds `users.lock` shared; the supervisor stops Postgres once it can hold that lock alone. Postgres's
processes hold `server.lock`; a user who can take that lock knows that none is left, and starts Postgres.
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

from db.embedded.cluster import PORT, SOCKET_NAME, SUPERUSER, Cluster, open_private, opened_folder
from domain.common.errors import Unavailable

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 300  # recovery may have gigabytes of log to replay
_POLL_SECONDS = 0.01
_REVIVE_SECONDS = 0.5
_MAX_SOCKET_PATH = 103  # on macOS; Linux allows 107


@contextmanager
def lease(cluster: Cluster) -> Iterator[str]:
    cluster.make_folder()
    with _socket_folder(cluster.data) as host:
        url = f"postgresql://{SUPERUSER}@/postgres?host={quote(str(host))}&port={PORT}"
        with _as_user(cluster):
            _await_ready(cluster, url)
            with _reviving(cluster):
                yield url


@contextmanager
def _as_user(cluster: Cluster) -> Iterator[None]:
    try:
        with _lock(cluster.users_lock, fcntl.LOCK_SH):
            yield
    finally:
        with suppress(OSError):  # the folder may have been removed
            _await_stop_if_unused(cluster)


def _await_ready(cluster: Cluster, url: str) -> None:
    log_offset = cluster.log_size()
    started = False
    for _ in _polling():
        with _lock(cluster.server_lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as server_lock:
            if server_lock is not None:
                if started:
                    raise cluster.failure(log_offset)
                if not cluster.data.exists():
                    cluster.create(server_lock)
                cluster.start(server_lock)
                started = True
        if cluster.claims_to_be_ready() and _answers(url):
            return
    raise Unavailable(f"The private Postgres was not ready after {_PATIENCE_SECONDS} seconds (see {cluster.log})")


def _answers(url: str) -> bool:
    from psycopg import pq

    return pq.PGconn.ping(f"{url}&connect_timeout=5".encode()) == pq.Ping.OK


def _await_stop_if_unused(cluster: Cluster) -> None:
    """The last user outlasts Postgres, so that a container or a script that ends with it leaves clean data."""
    for _ in _polling():
        if _is_free(cluster.server_lock, fcntl.LOCK_EX):
            return
        if not _is_free(cluster.users_lock, fcntl.LOCK_EX) and _is_free(cluster.users_lock, fcntl.LOCK_SH):
            return  # held, and not exclusively: there are other users


@contextmanager
def _reviving(cluster: Cluster) -> Iterator[None]:
    leaving = threading.Event()

    def revive() -> None:
        pause = _REVIVE_SECONDS
        while not leaving.wait(pause):
            try:
                with _lock(cluster.server_lock, fcntl.LOCK_EX | fcntl.LOCK_NB) as server_lock:
                    if server_lock is None:
                        pause = _REVIVE_SECONDS
                        continue
                    logger.warning("The private Postgres stopped; starting it again (see %s)", cluster.log)
                    cluster.start(server_lock)
            except (OSError, Unavailable) as error:
                logger.error("Cannot restart the private Postgres: %s", error)
            pause = min(pause * 2, 10)

    thread = threading.Thread(target=revive, name="revive-postgres", daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        thread.join()


@contextmanager
def _socket_folder(data: Path) -> Iterator[Path]:
    """The folder that holds the socket, or a short link to it where libpq could not use its path."""
    path = str(data / SOCKET_NAME)
    if len(path) <= _MAX_SOCKET_PATH and path.isascii() and "," not in path:
        yield data
        return
    # Not TMPDIR, which may be as long.
    with tempfile.TemporaryDirectory(prefix="backchannel-", dir="/tmp") as name, opened_folder(Path(name)) as held:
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
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(_POLL_SECONDS)
