"""The loops that run background work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from db.core.database import Database
from db.core.session import Session
from domain.common.errors import Unavailable

logger = logging.getLogger("backchannel")

T = TypeVar("T")

_RESTART_DELAY = 1.0


def every(seconds: float, step: Callable[[T], Awaitable[bool | None]]) -> Callable[[T], Awaitable[None]]:
    """Make a job that calls `step` at once, and again after each pause. A step that returns True skips its pause."""

    async def job(argument: T) -> None:
        while True:
            has_more = await step(argument)
            await asyncio.sleep(0 if has_more else seconds)

    return job


async def restart_on_error(job: Callable[[], Awaitable[None]]) -> None:
    """Run a job until it returns, and restart it whenever it raises."""
    while True:
        try:
            return await job()
        except Unavailable:
            pass  # `Database` has already logged the outage.
        except Exception:
            logger.exception("a background job failed, and will start again")
        await asyncio.sleep(_RESTART_DELAY)


async def keep_lease(db: Database, lease: timedelta, extend: Callable[[Session], Awaitable[None]]) -> None:
    """Extend a lease until cancelled, often enough that one failed attempt does not let it expire."""
    while True:
        await asyncio.sleep(lease.total_seconds() / 3)
        with suppress(Unavailable):
            async with db.session() as session:
                await extend(session)
