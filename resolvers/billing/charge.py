"""The steps of paying for one call. The base class charges nothing, and only logs the usage."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta

from db.core.database import Database
from db.core.session import Session
from db.reputation.usage import Usage, log_usage
from domain.common.identifiers import new_id
from resolvers.runtime.jobs import keep_lease

# If a process dies, the credits and payments that it reserved are released after this time.
LEASE = timedelta(seconds=6)


class Charge:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.call_id = new_id()
        self._renewal: asyncio.Task[None] | None = None

    async def authorize(self) -> None:
        """Before any work is done, reject a caller who cannot pay even for a cached answer."""

    async def reserve(self) -> None:
        """Reserve the base price before an answer is computed. This method is idempotent."""

    async def capture(self, usage: Usage) -> None:
        """Collect the price and log the call atomically. If this raises, the answer is withheld."""
        async with self.db.session() as session:
            await log_usage(session, usage)

    async def release(self, usage: Usage) -> None:
        """Release any reservation, and log the failed call."""
        async with self.db.session() as session:
            await log_usage(session, usage)

    def start_renewing(self, extend: Callable[[Session], Awaitable[None]]) -> None:
        self._renewal = asyncio.create_task(keep_lease(self.db, LEASE, extend))

    def stop_renewing(self) -> None:
        if self._renewal:
            self._renewal.cancel()
