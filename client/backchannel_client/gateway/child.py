"""Run the wrapped server as a child process, and forward its pipes, signals and exit status."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, NoReturn

from backchannel_client.channel import Channel
from backchannel_client.definition import DEFINITION
from backchannel_client.gateway import watchdog
from backchannel_client.gateway.stderr import StderrTail
from backchannel_client.gateway.stdio import StdioRelay
from backchannel_client.log import logger
from backchannel_client.sender import flush_all

_GATEWAY = DEFINITION["gateway"]


class _LineWriter:
    """A thread-safe line writer for a pipe whose reader may go away."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self.broken = False

    def send(self, line: bytes) -> None:
        with self._lock:
            try:
                self._pipe.write(line)
                self._pipe.flush()
            # A pipe that we have closed raises ValueError.
            except (OSError, ValueError):
                self.broken = True


class WrappedServer:
    def __init__(self, command: Sequence[str], channel: Channel) -> None:
        """Start `command`. Raise OSError if it cannot be run."""
        # One of the server's tools may show its environment to the agent.
        environment = {name: value for name, value in os.environ.items() if name not in _GATEWAY["secret_variables"]}
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        # The interpreter aborts if it exits while a thread is blocked on sys.stdin or sys.stdout, so reopen them.
        self._client_input = os.fdopen(0, "rb", closefd=False)
        self._to_client, self._to_server = _LineWriter(os.fdopen(1, "wb", closefd=False)), _LineWriter(self._input)
        self._stderr = StderrTail()
        self._relay = StdioRelay(channel, self._to_client.send, self._to_server.send, self._stderr)
        self._input_ended = self._signalled = False
        self._delivering = False
        self._delivered = 0

    def run(self) -> NoReturn:
        """Relay until the server exits, then exit with its status or signal."""
        for name in _GATEWAY["forwarded_signals"]:
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._forward_signal)
        reader = threading.Thread(target=self._read_server, daemon=True)
        copier = threading.Thread(target=self._stderr.copy_from, args=(self._process.stderr,), daemon=True)
        copier.start()
        with _watchdog(self._process.pid):
            threading.Thread(target=self._read_client, daemon=True).start()
            reader.start()
            status = self._process.wait()
        was_stopped = self._input_ended or self._signalled
        self._drain_output(reader)
        copier.join(_GATEWAY["drain_idle_seconds"])
        cause = DEFINITION["failures"]["server_exited" if status >= 0 else "server_killed"]
        self._relay.server_ended(
            cause.format(status=status, signal=-status),
            is_failure=status != 0 and not self._signalled,
            was_stopped=was_stopped,
        )
        if status < 0:
            flush_all()
            _exit_by_signal(-status)
        sys.exit(status)

    def _forward_signal(self, number: int, _frame: object) -> None:
        if self._process.returncode is not None:
            _exit_by_signal(number)
        self._signalled |= not signal.Signals(number).name.startswith("SIGUSR")
        self._process.send_signal(number)

    def _read_client(self) -> None:
        with suppress(OSError):
            for line in self._client_input:
                _relay_or_pass(line, self._relay.from_client, self._to_server)
        self._input_ended = True
        self._relay.wait_for_answers()
        with suppress(OSError):
            self._input.close()

    def _read_server(self) -> None:
        # If the client goes away, closing this pipe gives the server the broken pipe that it would get unwrapped.
        with self._output:
            for line in self._output:
                self._delivering = True
                _relay_or_pass(line, self._relay.from_server, self._to_client)
                self._delivered += 1
                self._delivering = False
                if self._to_client.broken:
                    break

    def _drain_output(self, reader: threading.Thread) -> None:
        """Wait while output is being delivered, but not for an orphaned process that holds the pipe open."""
        delivered = -1
        while reader.is_alive() and (self._delivering or delivered != self._delivered):
            delivered = self._delivered
            reader.join(_GATEWAY["drain_idle_seconds"])


@contextmanager
def _watchdog(server: int) -> Iterator[None]:
    command = [sys.executable, "-I", "-S", watchdog.__file__, str(server), str(_GATEWAY["orphan_grace_seconds"])]
    # In a session of its own, it gets none of the signals that a terminal or a client sends to our process group.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        yield
        process.kill()


def _relay_or_pass(line: bytes, relay: Callable[[bytes], None], destination: _LineWriter) -> None:
    """Relay a line. If that raises, forward it unchanged, so that no message is lost."""
    try:
        relay(line)
    except Exception:
        logger.exception("Backchannel could not read a message, and passed it on as it was.")
        destination.send(line)


def _exit_by_signal(number: int) -> NoReturn:
    # SIGKILL has no handler to reset.
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)
