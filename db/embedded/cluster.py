"""Create the private Postgres's data folder, and start a server on it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from db.embedded import supervisor
from db.embedded.account import Account
from db.embedded.binaries import find_binaries
from domain.common.errors import Unavailable

PORT = 5432  # This only names the Unix socket: nothing listens on TCP.
SOCKET_NAME = f".s.PGSQL.{PORT}"
SUPERUSER = "postgres"

_MAX_LOG_BYTES = 10_000_000
# Filters fold case by LC_CTYPE, and plain C folds only ASCII. Each system has at least one of these.
_CHARACTER_TYPES = ("C.UTF-8", "en_US.UTF-8", "UTF-8")

# These are appended once to postgresql.conf, where the operator may change them.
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

# These are passed on the command line, which overrides every configuration file.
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
        # Identifies the program file that the running server was started from.
        self._program_record = self.folder / "program.json"

    def make_folder(self) -> None:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def create(self, server_lock: int) -> None:
        """Run initdb in a staging folder and rename it, so that the data folder is either complete or absent."""
        account = Account.for_folder(self.folder)
        initdb = find_binaries(account) / "initdb"
        staging = self.folder / "data.new"
        if staging.exists():
            shutil.rmtree(staging)
        staging.mkdir(mode=0o700)
        account.chown(staging)
        with open_folder(staging) as descriptor:
            command = [str(initdb), "-D", account.path_to(staging, descriptor), "-U", SUPERUSER]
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
            raise Unavailable(f"Cannot create the private Postgres in {self.folder}: {_error_message(result.stderr)}")
        with open(staging / "postgresql.conf", "a", opener=open_private) as configuration:
            configuration.write(_TUNING)
            configuration.flush()
            os.fsync(configuration.fileno())
        staging.rename(self.data)
        with open_folder(self.folder) as descriptor:
            os.fsync(descriptor)

    def start(self, server_lock: int) -> None:
        """Launch Postgres under a supervisor. Each of their processes inherits the lock and holds it until it exits."""
        account = Account.for_folder(self.data)
        postgres = find_binaries(account, self._version()) / "postgres"
        account.chown(self.data)
        self.data.chmod(0o700)
        self._remove_stale_pid_files(server_lock)
        with open(self._program_record, "w", opener=open_private) as record:
            json.dump(_identify(postgres), record)
        with open_folder(self.data) as descriptor, open(self.log, "ab", opener=open_private) as log:
            if log.tell() > _MAX_LOG_BYTES:
                log.truncate(0)
            command = [str(postgres), "-D", account.path_to(self.data, descriptor)]
            arguments = {
                "command": command + [f"--{setting}" for setting in _FIXED_SETTINGS],
                "options": {**account.process_options, "pass_fds": [descriptor, server_lock]},
                "server_lock": server_lock,
                "users_lock": str(self.users_lock),
            }
            subprocess.run(
                [sys.executable, "-I", "-S", supervisor.__file__],
                input=json.dumps(arguments).encode(),
                stdout=log,
                stderr=log,
                cwd="/",
                pass_fds=(descriptor, server_lock),
                start_new_session=True,
            )

    def stop_if_updated(self) -> bool:
        """Stop a server whose program has been replaced, since it cannot load the new version's libraries."""
        try:
            started_from = json.loads(self._program_record.read_bytes())
        except (FileNotFoundError, ValueError):
            return False
        if _identify(Path(started_from["path"])) == started_from or not self.pid_file_says_ready():
            return False
        # This raises while there is no program to start in its place, and the old server then keeps running.
        find_binaries(Account.for_folder(self.data), self._version())
        # Another client may have restarted it during that search.
        if json.loads(self._program_record.read_bytes()) != started_from:
            return False
        self._program_record.unlink()
        os.kill(int(self.server_lock.read_text()), signal.SIGINT)
        return True

    def pid_file_says_ready(self) -> bool:
        return self._pid_file_lines()[7:8] == ["ready"]

    def startup_error(self, log_offset: int) -> Unavailable:
        log = self.log.read_bytes()
        return Unavailable(
            f"The private Postgres did not start: {_error_message(log[log_offset:] or log)} (see {self.log})"
        )

    def _version(self) -> int:
        text = (self.data / "PG_VERSION").read_text(errors="replace").strip()
        if not text.isdecimal():
            raise Unavailable(f"{self.data} is damaged: its PG_VERSION file holds no version.")
        return int(text)

    def _pid_file_lines(self) -> list[str]:
        try:
            return [line.strip() for line in (self.data / "postmaster.pid").read_text(errors="replace").splitlines()]
        except FileNotFoundError:
            return []

    def _remove_stale_pid_files(self, server_lock: int) -> None:
        """Remove the pid and socket lock files that a dead server left.

        Postgres takes any process with the recorded pid for a live server, and containers reuse pids. Holding the
        lock proves that the server we last started is dead. The files of one started by hand are left alone.
        """
        if self._pid_file_lines()[:1] in ([], [os.pread(server_lock, 32, 0).decode(errors="replace")]):
            for name in ("postmaster.pid", f"{SOCKET_NAME}.lock"):
                (self.data / name).unlink(missing_ok=True)


def _identify(program: Path) -> dict[str, object]:
    try:
        status = program.stat()
    except FileNotFoundError:
        return {}
    return {"path": str(program), "inode": status.st_ino, "modified": status.st_mtime_ns}


def open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


@contextmanager
def open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _error_message(output: bytes) -> str:
    text = output.decode(errors="replace").strip()
    if found := re.search(r"(?:FATAL|PANIC|error):\s+(.+)", text):
        return found[1]
    return text.rpartition("\n")[2] or "it ended without a message"
