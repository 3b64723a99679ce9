"""Tells readers of the log when to look. A notification only saves waiting: they also look now and then."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from db.core.connections import connect
from db.core.database import Database
from domain.common.errors import Unavailable

logger = logging.getLogger("backchannel")

CHANNEL = "backchannel"
_POLL_WHILE_LISTENING = 1.0
_POLL_WHILE_DEAF = 0.2
_RECONNECT_AFTER = 1.0


class Waiter:
    def __init__(self, notifications: "Notifications") -> None:
        self._wakeups = notifications
        self._rung = asyncio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self) -> None:
        """Returns once something may have been written since the last return."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_WHILE_LISTENING if self._wakeups.listening else _POLL_WHILE_DEAF):
                await self._rung.wait()
        self._rung.clear()


class Notifications:
    def __init__(self, database: Database) -> None:
        self.listening = False
        self._database = database
        self._waiters: defaultdict[str | None, set[Waiter]] = defaultdict(set)

    @contextmanager
    def watch(self, project_id: int | None = None) -> Iterator[Waiter]:
        """A waiter for one project's writes, or for every project's."""
        waiters = self._waiters[None if project_id is None else str(project_id)]
        waiters.add(waiter := Waiter(self))
        try:
            yield waiter
        finally:
            waiters.remove(waiter)

    async def listen(self) -> None:
        """The process's one LISTEN connection. Behind a pooler it would hear nothing, so polling does the work."""
        while not self._database.behind_pooler:
            try:
                await self._listen_until_dropped()
            except (psycopg.OperationalError, Unavailable):
                if self.listening:
                    logger.warning("the LISTEN connection was lost; polling until it is back")
            finally:
                self.listening = False
            await asyncio.sleep(_RECONNECT_AFTER)

    async def _listen_until_dropped(self) -> None:
        async with await connect(self._database.url) as connection:
            await connection.execute(f"LISTEN {CHANNEL}")
            self.listening = True
            async for notification in connection.notifies():
                for waiter in self._waiters[None].union(self._waiters.get(notification.payload, ())):
                    waiter.ring()
