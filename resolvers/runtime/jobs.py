import asyncio
import logging
from collections.abc import Awaitable, Callable

from domain.common.errors import Unavailable

logger = logging.getLogger("backchannel")

_RESTART_DELAY = 1.0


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
