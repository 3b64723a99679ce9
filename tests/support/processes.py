"""Start `backchannel` processes.

Imports take most of a start, so a test's processes are forked from one that has already imported the server.
They still take their settings from the environment, and get signals and exit as any other.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from multiprocessing import connection, forkserver
from unittest import mock

COMMAND = [sys.executable, "-m", "backchannel"]
_PRELOADED = [
    __name__,
    "alembic.command",
    "backchannel.cli",
    "backchannel.process.server",
    "backchannel.welcome",
    "mcp_bridge.oauth.server",
    "mcp_bridge.server",
]
# multiprocessing reads a child's exit status from a pipe, and a second thread that tried would find it empty.
_lock = threading.Lock()


def start(arguments, environment, stdin, stdout, stderr, fork=True):
    """The three streams are paths, and stderr is appended to. Benchmarks measure the real thing, so they never fork."""
    with stdin.open("rb") as source, stdout.open("wb") as output, stderr.open("ab") as log:
        if fork and "PYTEST_CURRENT_TEST" in environment:
            return _Fork(arguments, environment, (stdin, stdout, stderr))
        return subprocess.Popen([*COMMAND, *arguments], env=environment, stdin=source, stdout=output, stderr=log)


@cache
def _start_fork_server(path):
    forkserver.set_forkserver_preload(_PRELOADED)
    # It preloads without our sys.path.
    with mock.patch.dict(os.environ, PYTHONPATH=path):
        forkserver.ensure_running()


def _run(arguments, environment, streams):
    from backchannel.cli import main

    for number, (path, mode) in enumerate(zip(streams, ("rb", "ab", "ab"), strict=True)):
        with path.open(mode) as file:
            os.dup2(file.fileno(), number)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.stdin, sys.argv = os.fdopen(0), ["backchannel", *arguments]
    main()


class _Fork:
    """A forked process, with the part of `Popen`'s interface that tests use."""

    def __init__(self, arguments, environment, streams):
        self.args = arguments
        self._process = multiprocessing.get_context("forkserver").Process(
            target=_run, args=(arguments, environment, streams)
        )
        with _lock:
            _start_fork_server(environment["PYTHONPATH"])
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        with _lock:
            return self._process.exitcode

    def wait(self, timeout=None):
        if not connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
