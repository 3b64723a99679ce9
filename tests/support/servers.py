"""Real Backchannel processes on real databases."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2
import psutil
import psycopg

from tests.support import processes

ROOT = Path(__file__).parents[2]
COMMAND = processes.COMMAND
_BLOCKED = "SELECT pid, query FROM pg_stat_activity WHERE %(pid)s = ANY(pg_blocking_pids(pid))"
# The last ten digits of a global id are the process's id on the coordinator.
_BLOCKED_ON_WORKERS = """
    UNION SELECT mod(waiting_gpid, 1e10)::int, blocked_statement FROM citus_lock_waits
    WHERE mod(blocking_gpid, 1e10) = %(pid)s
"""


def eventually(check, timeout=30.0, every=0.02):
    """The first truthy result of `check`. A failed assertion inside it counts as not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            failure = AssertionError(f"still {result!r} after {timeout} s")
        except AssertionError as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(every)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def environment(**settings):
    """This environment with only the given settings, named as in `Settings`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("BACKCHANNEL_")}
    chosen = {f"BACKCHANNEL_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
    return inherited | chosen | {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "client")])}


def run_command(*arguments, check=True, stdin=None, **settings):
    with tempfile.TemporaryDirectory() as folder:
        source, *outputs = (Path(folder, name) for name in ("stdin", "stdout", "stderr"))
        source.write_text(stdin or "")
        process = processes.start([*map(str, arguments)], environment(**settings), source, *outputs)
        try:
            status = process.wait(120)
        finally:
            process.kill()
        finished = subprocess.CompletedProcess(arguments, status, *(path.read_text() for path in outputs))
    assert not check or finished.returncode == 0, finished.stderr
    return finished


class Server:
    """`backchannel serve`. With no `database_url` it runs its private Postgres. A restart keeps the port.

    Pass `fork=False` to test something that depends on when, or in which order, the server imports its modules.
    """

    def __init__(self, folder, *arguments, fork=True, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self._fork = fork
        self.arguments = [str(argument) for argument in arguments]
        self.settings = {"data_dir": folder / "data", "rate_limit": 0, **settings}
        self.database_url = settings.get("database_url")
        self.port = 0
        self.url = None
        self.process = None
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"

    def start(self, wait=True):
        arguments, streams = ["serve", "--port", str(self.port), *self.arguments], (self._stdout, self._stderr)
        self.process = processes.start(arguments, environment(**self.settings), Path(os.devnull), *streams, self._fork)
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        address = eventually(self._announced_address, timeout=90)
        self.url, self.port = address[1], int(address[2])
        eventually(lambda: self._announced_address() and self.is_ready(), timeout=90)
        return self

    def _announced_address(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"the server ended:\n{self.log}")
        return re.search(r"serving at (http://\S+:(\d+))", self.output)

    def is_ready(self):
        try:
            return httpx2.get(f"{self.url}/readyz", timeout=30, verify=False).status_code == 200
        except httpx2.TransportError:
            return False

    @property
    def output(self):
        return self._stdout.read_text()

    @property
    def log(self):
        return self._stderr.read_text()

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "--multiprocessing-fork" in child.cmdline()]

    def stop(self):
        """Gracefully. Returns the exit status."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(timeout=60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """`kill -9`, of the workers too."""
        workers = self.workers()
        self.process.kill()
        for worker in workers:
            worker.kill()
        self.process.wait()
        eventually(self.port_is_free)

    def port_is_free(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0

    def command(self, *arguments, check=True, stdin=None, **settings):
        """Runs another `backchannel` command with this server's settings."""
        return run_command(*arguments, check=check, stdin=stdin, **self.settings | settings)

    def sql(self, query, parameters=None):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(query, parameters)
            return cursor.fetchall() if cursor.description else None

    def blocked_by(self, connection, statement=""):
        """The process ids of the connections that wait for this one's locks, in a statement with this text."""
        has_citus = self.sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'")
        blocked = _BLOCKED + (_BLOCKED_ON_WORKERS if has_citus else "")
        query = f"SELECT DISTINCT pid FROM ({blocked}) blocked WHERE query ~ %(statement)s"
        return [pid for (pid,) in self.sql(query, {"pid": connection.info.backend_pid, "statement": statement})]
