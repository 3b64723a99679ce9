"""Lets many subscribers wait on work that is done once."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

from domain.common.errors import Unavailable

logger = logging.getLogger("backchannel")

_RESTART_AFTER = 1.0


class Signal(asyncio.Event):
    def fire(self) -> None:
        """Wakes those who are waiting now."""
        self.set()
        self.clear()


class Worker(Protocol):
    async def run(self) -> None: ...


W = TypeVar("W", bound=Worker)


@dataclass(slots=True)
class _Running:
    worker: Any
    task: asyncio.Task[None]
    users: int = 0


async def restart_on_error(job: Callable[[], Awaitable[None]]) -> None:
    """Runs a job until it returns, starting it again whenever it fails."""
    while True:
        try:
            return await job()
        except Unavailable:
            pass  # The database has logged the outage.
        except Exception:
            logger.exception("a background job failed, and will start again")
        await asyncio.sleep(_RESTART_AFTER)


class Streams:
    """The process's shared workers, and the signals on which its subscribers sleep."""

    def __init__(self) -> None:
        # Subscribers that read for themselves take turns, so that a crowd of them leaves connections for writers.
        self.reading = asyncio.Semaphore(4)
        self._running: dict[Hashable, _Running] = {}
        self._signals: WeakSet[Signal] = WeakSet()
        self._closed = False
        self.interrupted = self.signal()

    def signal(self) -> Signal:
        """A signal that also fires when a key is revoked or the server stops."""
        self._signals.add(signal := Signal())
        return signal

    def wake_all(self) -> None:
        for signal in list(self._signals):
            signal.fire()

    def close(self) -> None:
        self._closed = True
        self.wake_all()

    def check_open(self) -> None:
        if self._closed:
            raise Unavailable("The server is stopping. Subscribe again, with the last cursor as after.")

    @contextmanager
    def share(self, key: Hashable, make: Callable[[], W]) -> Iterator[W]:
        """The one worker for this key. It runs for as long as anyone is inside this block."""
        if key not in self._running:
            worker = make()
            self._running[key] = _Running(worker, asyncio.create_task(restart_on_error(worker.run)))
        running = self._running[key]
        running.users += 1
        try:
            yield running.worker
        finally:
            running.users -= 1
            if not running.users:
                del self._running[key]
                running.task.cancel()
