"""The files of a private Postgres: making them, and starting a server on them."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from db.embedded import supervisor
from db.embedded.account import Account
from db.embedded.binaries import find_binaries
from domain.common.errors import Unavailable

PORT = 5432  # only names the socket: nothing listens on TCP
SOCKET_NAME = f".s.PGSQL.{PORT}"
SUPERUSER = "postgres"

_MAX_LOG_BYTES = 10_000_000
# Search folds case by the character type, and plain C folds ASCII alone. Systems differ in which of these they have.
_CHARACTER_TYPES = ("C.UTF-8", "en_US.UTF-8", "UTF-8")

# Written once into postgresql.conf, where an owner may change it.
_TUNING = """
# Backchannel: sized for a few million reports on an SSD.
max_connections = 200
shared_buffers = 256MB
effective_cache_size = 2GB
work_mem = 16MB
maintenance_work_mem = 256MB
min_dynamic_shared_memory = 64MB  # a container's /dev/shm is too small for parallel queries
max_wal_size = 2GB
random_page_cost = 1.1
autovacuum_vacuum_scale_factor = 0.05
autovacuum_vacuum_insert_scale_factor = 0.05
jit = off
log_checkpoints = off
"""

# Given on the command line, which outranks every file.
_FIXED_SETTINGS = (
    "fsync=on",
    "listen_addresses=",
    f"port={PORT}",
    "unix_socket_directories=.",
    "unix_socket_permissions=0700",
    # Errors, their details and their statements can all quote a report.
    "log_min_messages=log",
    "log_min_error_statement=panic",
    "log_error_verbosity=terse",
)


class Cluster:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir.expanduser().resolve() / "postgres"
        self.data = self.folder / "data"
        self.log = self.folder / "postgres.log"
        self.users_lock = self.folder / "users.lock"
        self.server_lock = self.folder / "server.lock"

    def make_folder(self) -> None:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def create(self, server_lock: int) -> None:
        """Make the data under another name and rename it, so that it is either whole or absent."""
        account = Account.for_folder(self.folder)
        initdb = find_binaries(account) / "initdb"
        draft = self.folder / "data.new"
        if draft.exists():
            shutil.rmtree(draft)
        draft.mkdir(mode=0o700)
        account.take_over(draft)
        with opened_folder(draft) as descriptor:
            command = [str(initdb), "-D", account.path_to(draft, descriptor), "-U", SUPERUSER]
            command += ["--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C"]
            for character_type in _CHARACTER_TYPES:
                result = subprocess.run(
                    [*command, f"--lc-ctype={character_type}"],
                    capture_output=True,
                    pass_fds=(descriptor, server_lock),
                    **account.process_options,
                )
                if b"invalid locale name" not in result.stderr:
                    break
        if result.returncode != 0:
            raise Unavailable(f"Cannot create the private Postgres in {self.folder}: {_cause(result.stderr)}")
        with open(draft / "postgresql.conf", "a", opener=open_private) as configuration:
            configuration.write(_TUNING)
            configuration.flush()
            os.fsync(configuration.fileno())
        draft.rename(self.data)
        with opened_folder(self.folder) as descriptor:
            os.fsync(descriptor)

    def start(self, server_lock: int) -> None:
        """Launch Postgres under a supervisor. Each of their processes inherits the lock and holds it until it exits."""
        account = Account.for_folder(self.data)
        postgres = find_binaries(account, self._version()) / "postgres"
        account.take_over(self.data)
        self.data.chmod(0o700)
        self._forget_dead_server(server_lock)
        with opened_folder(self.data) as descriptor, open(self.log, "ab", opener=open_private) as log:
            if log.tell() > _MAX_LOG_BYTES:
                log.truncate(0)
            command = [str(postgres), "-D", account.path_to(self.data, descriptor)]
            orders = {
                "command": command + [f"--{setting}" for setting in _FIXED_SETTINGS],
                "options": {**account.process_options, "pass_fds": [descriptor, server_lock]},
                "server_lock": server_lock,
                "users_lock": str(self.users_lock),
            }
            subprocess.run(
                [sys.executable, "-I", "-S", supervisor.__file__],
                input=json.dumps(orders).encode(),
                stdout=log,
                stderr=log,
                cwd="/",
                pass_fds=(descriptor, server_lock),
                start_new_session=True,
            )

    def claims_to_be_ready(self) -> bool:
        return self._server_record()[7:8] == ["ready"]

    def log_size(self) -> int:
        return self.log.stat().st_size if self.log.exists() else 0

    def failure(self, log_offset: int) -> Unavailable:
        log = self.log.read_bytes()
        return Unavailable(f"The private Postgres did not start: {_cause(log[log_offset:] or log)} (see {self.log})")

    def _version(self) -> int:
        text = (self.data / "PG_VERSION").read_text(errors="replace").strip()
        if not text.isdecimal():
            raise Unavailable(f"{self.data} is damaged: its PG_VERSION file holds no version.")
        return int(text)

    def _server_record(self) -> list[str]:
        try:
            return [line.strip() for line in (self.data / "postmaster.pid").read_text(errors="replace").splitlines()]
        except FileNotFoundError:
            return []

    def _forget_dead_server(self, server_lock: int) -> None:
        """Postgres takes any process with its old id for a live server, and containers reuse ids at each start.

        Holding the lock proves that the server we started last is dead. One started by hand is left to Postgres.
        """
        if self._server_record()[:1] in ([], [os.pread(server_lock, 32, 0).decode(errors="replace")]):
            for name in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
                (self.data / name).unlink(missing_ok=True)


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _cause(output: bytes) -> str:
    text = output.decode(errors="replace").strip()
    if found := re.search(r"(?:FATAL|PANIC|error):\s+(.+)", text):
        return found[1]
    return text.rpartition("\n")[2] or "it ended without a message"
