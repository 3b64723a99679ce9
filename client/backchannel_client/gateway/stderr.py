"""Pass on the wrapped server's stderr, and keep its end, since that is where a crash leaves its stack trace."""

import os
import re
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import IO

from backchannel_client import stacks
from backchannel_client.definition import DEFINITION

_KEPT_BYTES = DEFINITION["gateway"]["stderr_bytes"]
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class StderrTail:
    def __init__(self) -> None:
        self._chunks: deque[tuple[float, bytes]] = deque()

    def copy_from(self, pipe: IO[bytes]) -> None:
        """Copy the pipe to our own stderr until it ends."""
        size = 0
        while chunk := os.read(pipe.fileno(), _KEPT_BYTES):
            self._chunks.append((time.perf_counter(), chunk))
            size += len(chunk)
            while size - len(self._chunks[0][1]) >= _KEPT_BYTES:
                size -= len(self._chunks.popleft()[1])
            with suppress(OSError):
                while chunk:
                    chunk = chunk[os.write(2, chunk) :]

    def exception(self, since: float = 0) -> stacks.Raised | None:
        """Return the last exception that the server has logged since this time of `perf_counter`."""
        text = b"".join(chunk for at, chunk in self._chunks.copy() if at >= since).decode(errors="replace")
        raised = stacks.parse(_COLOUR.sub("", text))
        return raised and replace(raised, cause="bug")
