"""The demo's live reports and calls."""

import asyncio
import time
from datetime import UTC, datetime
from random import Random

from resolvers.access.projects import operator_context
from resolvers.context import Services
from resolvers.demo.calls import calls_behind
from resolvers.demo.project import DEMO_PROJECT
from resolvers.demo.reports import HISTORY, demo_start, generate_report
from resolvers.feedback.intake import submit_feedback
from resolvers.runtime.retention import delete_older_than

_TICK_SECONDS = 4
_TICKS_PER_SESSION = 4
# Traffic slows down after 15 minutes, so that a demo left running stays small.
_FULL_RATE_SECONDS = 900
_TICKS_PER_SLOW_REPORT = 8
_TICKS_PER_CLEANUP = 900


async def send_demo_traffic(services: Services) -> None:
    """Submit a report at each tick. All processes use the same idempotency key, so it is stored once."""
    if not services.policy.demo:
        return
    ctx, started = await operator_context(services, DEMO_PROJECT), time.monotonic()
    while True:
        tick = int(time.time() // _TICK_SECONDS) + 1
        await asyncio.sleep(tick * _TICK_SECONDS - time.time())
        if time.monotonic() - started < _FULL_RATE_SECONDS or tick % _TICKS_PER_SLOW_REPORT == 0:
            random, now = Random(tick), datetime.now(UTC)
            fields = generate_report(random, tick // _TICKS_PER_SESSION, now, demo_start(ctx))
            await services.call_writer.write(
                ctx.require().project_id, calls_behind(random, fields, now, demo_start(ctx))
            )
            await submit_feedback(ctx, fields | {"idempotency_key": f"demo {tick}"})
        if tick % _TICKS_PER_CLEANUP == 0:
            await delete_older_than(services, ctx.require().project_id, 2 * HISTORY)
