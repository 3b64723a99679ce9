"""The one loop behind every subscription: refresh a shared watcher after each commit to its project."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

from db.core.notifications import Notifications
from domain.common.errors import Unavailable
from resolvers.runtime.jobs import restart_on_error
from resolvers.runtime.metrics import SUBSCRIPTIONS

# The limit on concurrent reads for subscribers, which leaves pooled connections for requests.
_MAX_READS = 6


class Signal(asyncio.Event):
    def fire(self) -> None:
        """Wake the tasks that are waiting now, and leave the event unset."""
        self.set()
        self.clear()


class Watcher(Protocol):
    # The minimum number of seconds between two refreshes.
    interval: float

    async def refresh(self) -> object:
        """Read what has changed in the database, and wake the subscribers that it affects."""


W = TypeVar("W", bound=Watcher)


@dataclass(slots=True)
class _RunningWatcher:
    watcher: Any
    task: asyncio.Task[None]
    subscribers: int = 0


class Streams:
    """The registry of this process's watchers, and of the signals that its subscribers wait on."""

    def __init__(self, notifications: Notifications) -> None:
        self._reads = asyncio.Semaphore(_MAX_READS)
        self._project_reads = defaultdict[int, asyncio.Semaphore](lambda: asyncio.Semaphore(_MAX_READS // 2))
        self._notifications = notifications
        self._running: dict[Hashable, _RunningWatcher] = {}
        self._signals: WeakSet[Signal] = WeakSet()
        self._closed = False
        self.interrupted = self.signal()

    @asynccontextmanager
    async def reading(self, project_id: int) -> AsyncIterator[None]:
        """Wait for a turn to read. A project takes half the turns at most, so its queue never holds up another's."""
        async with self._project_reads[project_id], self._reads:
            yield

    def signal(self) -> Signal:
        """Create a signal that also fires when a key is revoked or the server stops."""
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
    def subscribe(self, project_id: int, key: Hashable, create: Callable[[], W]) -> Iterator[W]:
        """Yield the project's watcher for this key. Its first subscriber starts it, and its last one stops it."""
        key = (project_id, key)
        if key not in self._running:
            watcher = create()
            task = asyncio.create_task(restart_on_error(lambda: self._refresh_forever(project_id, watcher)))
            self._running[key] = _RunningWatcher(watcher, task)
        running = self._running[key]
        running.subscribers += 1
        try:
            with SUBSCRIPTIONS.track_inprogress():
                yield running.watcher
        finally:
            running.subscribers -= 1
            if not running.subscribers:
                del self._running[key]
                running.task.cancel()

    async def _refresh_forever(self, project_id: int, watcher: Watcher) -> None:
        with self._notifications.watch(project_id) as waiter:
            while True:
                await watcher.refresh()
                if watcher.interval:
                    await asyncio.sleep(watcher.interval)
                await waiter.wait()
