"""The demo's live reports."""

import asyncio
import time
from datetime import UTC, datetime
from random import Random

from resolvers.access.projects import as_operator
from resolvers.context import Services
from resolvers.demo.project import DEMO_PROJECT
from resolvers.demo.reports import HISTORY, invent_report, story_start
from resolvers.feedback.read import submit_feedback
from resolvers.runtime.retention import remove_older_than

_TICK_SECONDS = 4
_TICKS_A_SESSION = 4
# After a brisk quarter of an hour it slows down, so that a demo left running stays small.
_BRISK_SECONDS = 900
_SLOW_EVERY = 8
_TIDY_EVERY = 900


async def send_demo_traffic(services: Services) -> None:
    """Every process sends the same report at each tick, under one idempotency key, so it is stored once."""
    if not services.policy.demo:
        return
    ctx, started = await as_operator(services, DEMO_PROJECT), time.monotonic()
    while True:
        tick = int(time.time() // _TICK_SECONDS) + 1
        await asyncio.sleep(tick * _TICK_SECONDS - time.time())
        if time.monotonic() - started < _BRISK_SECONDS or tick % _SLOW_EVERY == 0:
            fields = invent_report(Random(tick), tick // _TICKS_A_SESSION, datetime.now(UTC), story_start(ctx))
            await submit_feedback(ctx, fields | {"idempotency_key": f"demo {tick}"})
        if tick % _TIDY_EVERY == 0:
            await remove_older_than(services, ctx.require().project_id, 2 * HISTORY)
