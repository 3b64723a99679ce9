"""How the pool's connections are shared out, and how much one request may read."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from domain.common import time_limits
from domain.common.errors import TooLarge

POOL_SIZE = 16
RESERVED_FOR_INTAKE = 4
PER_PROJECT = 8
PER_REQUEST = 4


class Quota(NamedTuple):
    """A first-come, first-served queue for connections. SQLAlchemy's own lets a newcomer overtake."""

    slots: asyncio.Semaphore
    timeout: float = time_limits.QUEUE


class Quotas:
    """Nested quotas, acquired narrowest first, so that one request or project cannot fill the queue of a wider one."""

    def __init__(self) -> None:
        self.intake = (Quota(asyncio.Semaphore(POOL_SIZE)),)
        self.general = (Quota(asyncio.Semaphore(POOL_SIZE - RESERVED_FOR_INTAKE)), *self.intake)
        self._projects = defaultdict[int | None, Quota](lambda: Quota(asyncio.Semaphore(PER_PROJECT)))

    def for_request(self, project_id: int | None) -> tuple[Quota, ...]:
        # A request that waits for its own statements delays nobody else, so it may wait longer.
        own = Quota(asyncio.Semaphore(PER_REQUEST), time_limits.STATEMENT)
        return (own, self._projects[project_id], *self.general)


async def acquire(quotas: Sequence[Quota]) -> None:
    for held, (slots, timeout) in enumerate(quotas):
        try:
            if slots.locked():
                async with asyncio.timeout(timeout):
                    await slots.acquire()
            else:
                await slots.acquire()
        except BaseException:
            release(quotas[:held])
            raise


def release(quotas: Sequence[Quota]) -> None:
    for quota in quotas:
        quota.slots.release()


class ReadMeter:
    """Counts the bytes of text and JSON that a request has read."""

    def __init__(self) -> None:
        self.bytes_read = 0
        self.limit: int | None = None

    def add(self, size: int) -> None:
        self.bytes_read += size
        if self.limit is not None and self.bytes_read > self.limit:
            raise TooLarge(f"An operation may read {self.limit >> 20} MB at most. Ask for fewer fields or rows.")
