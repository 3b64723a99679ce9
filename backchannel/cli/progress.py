"""Progress reporting on stderr."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from backchannel.cli.terminal import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_TO_FIRST_LINE = 1
_MAX_SECONDS_BETWEEN_LINES = 30


class Meter:
    """A progress bar on a terminal. Elsewhere it prints lines, at intervals that double up to a limit."""

    def __init__(self, bar: "Progress | None") -> None:
        self._bar = bar
        self._started_at = self._last_line_at = time.monotonic()
        self._last_line = ""
        self._pause = _SECONDS_TO_FIRST_LINE

    def show(self, share_done: float, status: str) -> None:
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=share_done, description=status)
        elif time.monotonic() - self._last_line_at >= self._pause and status != self._last_line:
            self._last_line_at, self._last_line = time.monotonic(), status
            self._pause = min(2 * self._pause, _MAX_SECONDS_BETWEEN_LINES)
            if 0 < share_done < 1:
                seconds_left = (time.monotonic() - self._started_at) * (1 / share_done - 1)
                status += f", {timedelta(seconds=round(seconds_left))} left"
            self.say(f"{share_done:.0%} {status}")

    def say(self, text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def meter() -> Iterator[Meter]:
    if not sys.stderr.isatty():
        yield Meter(None)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.add_task("Starting", total=1)
        yield Meter(bar)
