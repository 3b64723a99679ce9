from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any

from db.core.session import Session
from db.feedback.counts import count_by_time, read_summary
from db.feedback.events import log_state
from domain.access.keys import Scope
from domain.feedback.filters import FeedbackFilter
from domain.feedback.summary import (
    FeedbackSummary,
    TrendPoint,
    TrendQuery,
    bucket_starts,
)
from resolvers.context import Context
from resolvers.operation import operation
from resolvers.streams.live_query import watch_value


@operation(Scope.READ)
async def get_feedback_summary(ctx: Context, filter: FeedbackFilter) -> FeedbackSummary:
    """Count the matching reports by status, severity and category."""
    async with ctx.db.session() as session:
        return await read_summary(session, ctx.project_id, filter)


@operation(Scope.READ)
async def get_feedback_trend(ctx: Context, query: TrendQuery) -> list[TrendPoint]:
    """Count the matching reports over time, with empty buckets. Without `since`, it covers 30 days."""
    if not (starts := bucket_starts(query.granularity, query.since, query.before)):
        return []
    async with ctx.db.session() as session:
        counts = await count_by_time(session, ctx.project_id, query, starts[0], query.granularity.span)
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

    return watch_value(ctx, filter.key, query, _summary_version)


async def _summary_version(session: Session, project_id: int, _filters: object) -> object:
    return await log_state(session, project_id)
