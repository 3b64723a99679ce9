"""Wake readers of the event log through LISTEN/NOTIFY. They also poll, so a lost notification only delays them."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from db.core.connections import Connection, connect, is_behind_pooler
from db.core.database import Database
from domain.common.errors import Unavailable

logger = logging.getLogger("backchannel")

CHANNEL = "backchannel"
_POLL_WHILE_LISTENING = 1.0
_POLL_OTHERWISE = 0.2
_RECONNECT_DELAY = 1.0


class Waiter:
    def __init__(self, notifications: "Notifications") -> None:
        self.notified = asyncio.Event()
        self._notifications = notifications

    async def wait(self) -> None:
        """Return when a commit has been notified since the last call, or after the polling interval."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_WHILE_LISTENING if self._notifications.listening else _POLL_OTHERWISE):
                await self.notified.wait()
        self.notified.clear()


class Notifications:
    def __init__(self, database: Database) -> None:
        self.listening = False
        self._database = database
        self._waiters: defaultdict[str | None, set[Waiter]] = defaultdict(set)

    @contextmanager
    def watch(self, project_id: int | None = None) -> Iterator[Waiter]:
        """Yield a waiter for one project's commits, or for those of every project."""
        waiters = self._waiters[None if project_id is None else str(project_id)]
        waiters.add(waiter := Waiter(self))
        try:
            yield waiter
        finally:
            waiters.remove(waiter)

    async def listen(self) -> None:
        """Run the process's LISTEN connection. A pooler delivers no notifications, so behind one, waiters only poll."""
        while True:
            try:
                async with await connect(self._database.url) as connection:
                    if await is_behind_pooler(connection):
                        return
                    await self._listen_until_dropped(connection)
            except (psycopg.OperationalError, Unavailable):
                if self.listening:
                    logger.warning("the LISTEN connection was lost; polling until it is back")
            finally:
                self.listening = False
            await asyncio.sleep(_RECONNECT_DELAY)

    async def _listen_until_dropped(self, connection: Connection) -> None:
        await connection.execute(f"LISTEN {CHANNEL}")
        self.listening = True
        async for notification in connection.notifies():
            for waiter in self._waiters[None].union(self._waiters.get(notification.payload, ())):
                waiter.notified.set()
