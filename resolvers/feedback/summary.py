from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from db.core.session import Session
from db.feedback.counts import count_by_time, read_summary
from db.feedback.events import log_state
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.feedback.filters import FeedbackFilter
from domain.feedback.summary import DEFAULT_TREND_SPAN, MAX_TREND_POINTS, FeedbackSummary, TrendPoint, TrendQuery
from resolvers.context import Context
from resolvers.operation import operation
from resolvers.streams.live_query import watch_value


@operation(Scope.READ)
async def get_feedback_summary(ctx: Context, filter: FeedbackFilter) -> FeedbackSummary:
    """Count the matching reports by status, severity and category."""
    async with ctx.db.session() as session:
        return await read_summary(session, ctx.project_id, filter)


@operation(Scope.READ)
async def get_feedback_trend(ctx: Context, filter: TrendQuery) -> list[TrendPoint]:
    """Count the matching reports over time, with empty buckets. Without `since`, it covers 30 days."""
    now, granularity = datetime.now(UTC), filter.granularity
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
        counts = await count_by_time(session, ctx.project_id, filter, origin, granularity.span)
    starts = (origin + granularity.span * step for step in range(points))
    return [TrendPoint(start=start, count=counts.get(start, 0)) for start in starts]


@dataclass(frozen=True, slots=True)
class LiveSummary:
    summary: FeedbackSummary
    # Subscribers share this cache of serialised responses.
    renderings: dict[Any, Any] = field(default_factory=dict, compare=False)


def watch_summary(ctx: Context, filter: FeedbackFilter) -> AsyncGenerator[LiveSummary]:
    """Yield the summary now, then again whenever it changes."""

    async def query(session: Session, project_id: int) -> LiveSummary:
        return LiveSummary(await read_summary(session, project_id, filter))

    return watch_value(ctx, (LiveSummary, filter.key), query, version=log_state)
