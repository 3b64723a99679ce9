"""A tab is how one call is paid for. This one is free; the others build on it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from db.core.database import Database
from db.core.session import Session
from db.reputation.usage import Usage, log_usage
from domain.common.errors import Unavailable
from domain.common.identifiers import new_id

# What a call has reserved is free again this long after its process dies.
LEASE = timedelta(seconds=6)


class Charge:
    def __init__(self, db: Database) -> None:
        self.db = db
        self.call_id = new_id()
        self._renewal: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """Refuses a caller who could pay for no answer at all, before any work is done."""

    async def reserve(self) -> None:
        """Secures the base price, before an answer is computed. It may be called again."""

    async def settle(self, usage: Usage) -> None:
        """Takes the price and logs the call, together. If this fails, the answer is withheld."""
        async with self.db.session() as session:
            await log_usage(session, usage)

    async def release(self, usage: Usage) -> None:
        """Gives back what is reserved, and logs the failed call."""
        async with self.db.session() as session:
            await log_usage(session, usage)

    def start_renewing(self, extend: Callable[[Session], Awaitable[None]]) -> None:
        async def renew() -> None:
            while True:
                await asyncio.sleep(LEASE.total_seconds() / 3)
                with suppress(Unavailable):
                    async with self.db.session() as session:
                        await extend(session)

        self._renewal = asyncio.create_task(renew())

    def stop_renewing(self) -> None:
        if self._renewal:
            self._renewal.cancel()
