"""The summary, once or live, and the trend."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from db.feedback.counts import count_by_time, read_summary
from db.feedback.events import log_state
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.feedback.events import Position
from domain.feedback.filters import FeedbackFilter
from domain.feedback.summary import DEFAULT_TREND_SPAN, MAX_TREND_POINTS, FeedbackSummary, Granularity, TrendPoint
from resolvers.access.authentication import check_stream
from resolvers.context import Context, Services
from resolvers.runtime.metrics import SUBSCRIPTIONS

_LEAST_INTERVAL = 0.5


async def summarize_feedback(ctx: Context, filter: FeedbackFilter) -> FeedbackSummary:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return (await read_summary(session, project_id, filter))[0]


async def feedback_trend(ctx: Context, filter: FeedbackFilter, granularity: Granularity) -> list[TrendPoint]:
    project_id = ctx.require(Scope.READ).project_id
    now = datetime.now(UTC)
    try:
        last = now if filter.before is None else min(now, filter.before - timedelta(microseconds=1))
        first = filter.since or last - DEFAULT_TREND_SPAN
    except OverflowError:
        raise InvalidInput("before is too early for a trend.", "before") from None
    origin = granularity.start_of(first)
    points = (last - origin) // granularity.span + 1
    if points > MAX_TREND_POINTS:
        raise InvalidInput(
            f"A trend has {MAX_TREND_POINTS:,} points at most. Use a later since, or longer buckets.", "since"
        )
    async with ctx.db.session() as session:
        counts = await count_by_time(session, project_id, filter, origin, granularity.span)
    starts = (origin + granularity.span * step for step in range(points))
    return [TrendPoint(start=start, count=counts.get(start, 0)) for start in starts]


@dataclass(frozen=True, slots=True, eq=False)
class LiveSummary:
    summary: FeedbackSummary
    position: Position
    # As on an event: what a door made of this value, for the other subscribers.
    renderings: dict[Any, Any] = field(default_factory=dict)


async def watch_summary(ctx: Context, filter: FeedbackFilter) -> AsyncGenerator[LiveSummary]:
    """The summary now, then each new one, at most twice a second."""
    services, project_id = ctx.services, ctx.require(Scope.READ).project_id
    with (
        services.streams.share(
            (_Recount, project_id, filter.key), lambda: _Recount(services, project_id, filter)
        ) as shared,
        SUBSCRIPTIONS.track_inprogress(),
    ):
        shown = await shared.read()
        while True:
            yield shown
            await asyncio.sleep(_LEAST_INTERVAL)
            check_stream(ctx)
            while (latest := shared.latest) is None or not _supersedes(latest, shown):
                await shared.changed.wait()
                check_stream(ctx)
            shown = latest


def _supersedes(latest: LiveSummary, shown: LiveSummary) -> bool:
    is_later = latest.position.epoch != shown.position.epoch or latest.position.seq > shown.position.seq
    return is_later and latest.summary != shown.summary


class _Recount:
    """Keeps one filter's summary up to date for all who watch it."""

    def __init__(self, services: Services, project_id: int, filter: FeedbackFilter) -> None:
        self.latest: LiveSummary | None = None
        self.changed = services.streams.signal()
        self._services = services
        self._project_id = project_id
        self._filter = filter

    async def read(self) -> LiveSummary:
        async with self._services.streams.reading, self._services.db.session() as session:
            head = (await log_state(session, self._project_id)).head
            if self.latest is not None and self.latest.position == head:
                return self.latest
            return LiveSummary(*await read_summary(session, self._project_id, self._filter))

    async def run(self) -> None:
        with self._services.notifications.watch(self._project_id) as waiter:
            while True:
                await asyncio.sleep(_LEAST_INTERVAL)
                if (current := await self.read()) is not self.latest:
                    self.latest = current
                    self.changed.fire()
                await waiter.wait()
