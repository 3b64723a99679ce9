"""Runs the wrapped server, and stands in for it as a process: its pipes, its signals and its exit status."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, NoReturn

from backchannel_client.channel import Channel
from backchannel_client.sender import flush_all
from mcp_bridge.gateway.relay import Relay

logger = logging.getLogger(__name__)

_FORWARDED = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# A server may well have a tool that shows its environment to the agent.
_WITHHELD = ("BACKCHANNEL_KEY", "BACKCHANNEL_ADMIN_KEY")
_STRAGGLER_SECONDS = 0.5


class _Outlet:
    """A pipe that several threads write whole lines to, and that may be closed at the other end."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()
        self.broken = False

    def send(self, line: bytes) -> None:
        with self._lock:
            try:
                self._pipe.write(line)
                self._pipe.flush()
            except OSError:
                self.broken = True


class WrappedServer:
    def __init__(self, command: Sequence[str], channel: Channel) -> None:
        """Starts `command`; raises OSError if it cannot be run. It shares our stderr."""
        environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        # Not sys.stdin and sys.stdout: the interpreter aborts if it exits while a thread is blocked on those.
        self._client_input = os.fdopen(0, "rb", closefd=False)
        self._to_client, self._to_server = _Outlet(os.fdopen(1, "wb", closefd=False)), _Outlet(self._input)
        self._relay = Relay(channel, self._to_client.send, self._to_server.send)
        self._told_to_stop = False
        self._delivering = False
        self._delivered = 0

    def run(self) -> NoReturn:
        """Relay until the server ends, then end the way it did."""
        for name in _FORWARDED:
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._forward)
        threading.Thread(target=self._read_client, daemon=True).start()
        reader = threading.Thread(target=self._read_server, daemon=True)
        reader.start()
        status = self._process.wait()
        self._await_last_words(reader)
        if not self._told_to_stop:
            self._relay.server_died(
                f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
            )
        if status < 0:
            flush_all()
            _die_of(-status)
        sys.exit(status)

    def _forward(self, number: int, _frame: object) -> None:
        if self._process.returncode is not None:
            _die_of(number)
        self._told_to_stop |= not signal.Signals(number).name.startswith("SIGUSR")
        self._process.send_signal(number)

    def _read_client(self) -> None:
        with suppress(OSError):
            for line in self._client_input:
                _relay_or_pass(line, self._relay.from_client, self._to_server)
        self._told_to_stop = True
        self._relay.finish_answers()
        with suppress(OSError):
            self._input.close()

    def _read_server(self) -> None:
        # Once the client has gone, closing the pipe tells the server so, as it would without us.
        with self._output:
            for line in self._output:
                self._delivering = True
                _relay_or_pass(line, self._relay.from_server, self._to_client)
                self._delivered += 1
                self._delivering = False
                if self._to_client.broken:
                    break

    def _await_last_words(self, reader: threading.Thread) -> None:
        """Wait for a slow client, but not for a process that the server left behind holding its pipe."""
        delivered = -1
        while reader.is_alive() and (self._delivering or delivered != self._delivered):
            delivered = self._delivered
            reader.join(_STRAGGLER_SECONDS)


def _relay_or_pass(line: bytes, relay: Callable[[bytes], None], onward: _Outlet) -> None:
    """No fault of ours may cost the client and the server a message."""
    try:
        relay(line)
    except Exception:
        logger.exception("Backchannel could not read a message, and passed it on as it was.")
        onward.send(line)


def _die_of(number: int) -> NoReturn:
    # SIGKILL has no handler to reset.
    with suppress(OSError):
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    sys.exit(128 + number)
