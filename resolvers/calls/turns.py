import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from domain.common import time_limits
from domain.common.errors import Unavailable


class Turns:
    """A semaphore that refuses a sender who has waited too long."""

    def __init__(self, count: int) -> None:
        self._free = asyncio.Semaphore(count)

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(time_limits.QUEUE):
                await self._free.acquire()
        except TimeoutError:
            raise Unavailable("Too many calls are waiting to be stored. Try again shortly.", retry_after=2) from None
        try:
            yield
        finally:
            self._free.release()
