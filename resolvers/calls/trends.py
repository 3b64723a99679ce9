"""Calls over time, and by release or client."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from db.calls.labels import recent_releases, reported_releases
from db.calls.rollups import sum_calls
from db.feedback.breakdown import count_by
from domain.access.keys import Scope
from domain.calls.health import CallFilter, Totals
from domain.calls.labels import LIMITS, Label
from domain.calls.releases import SeenRelease, newest_first
from domain.calls.trends import CallBreakdownQuery, CallBucket, CallTrendPoint, CallTrendQuery, Release
from domain.common.times import UNIX_EPOCH
from domain.feedback.breakdown import Dimension
from domain.feedback.filters import FeedbackFilter
from domain.feedback.summary import bucket_starts
from domain.issues.models import Issue, IssueQuery, IssueSort
from resolvers.calls.health import MAX_REPORTED_NAMES, reports_by_tool
from resolvers.context import Context
from resolvers.issues.read import list_issues
from resolvers.operation import operation

_ISSUES_SHOWN = 20
_SPELLINGS_SEARCHED = 5


def _starts(filter: CallFilter, span: timedelta) -> list[datetime]:
    first = filter.first_hour()
    return [first + span * step for step in range((datetime.now(UTC) - first) // span + 1)]


@operation(Scope.READ)
async def get_call_trend(ctx: Context, query: CallTrendQuery) -> list[CallTrendPoint]:
    """Get calls, errors and durations over time, with empty buckets. By default it covers 7 days."""
    starts = bucket_starts(query.granularity, query.first_hour(), query.before)
    return await call_trend(ctx, query, query.granularity.span, starts)


async def call_trend(
    ctx: Context, filter: CallFilter, span: timedelta, starts: list[datetime] | None = None
) -> list[CallTrendPoint]:
    """By default, the buckets run from the filter's first hour up to now."""
    project_id, starts = ctx.require(Scope.READ).project_id, _starts(filter, span) if starts is None else starts
    async with ctx.db.session() as session:
        sums = await sum_calls(session, project_id, filter, span, origin=min(starts, default=None))
    return [CallTrendPoint.of(sums.get((start,), Totals()), start=start) for start in starts]


async def call_trends(ctx: Context, filter: CallFilter, span: timedelta) -> defaultdict[str, list[Totals]]:
    """Return each tool's calls and errors in each span of time up to now."""
    project_id, starts = ctx.require(Scope.READ).project_id, _starts(filter, span)
    async with ctx.db.session() as session:
        sums = await sum_calls(session, project_id, filter, Label.TOOL_NAME, span, durations=False)
    trends = {tool: [sums.get((tool, start), Totals()) for start in starts] for tool in {tool for tool, _ in sums}}
    return defaultdict(lambda: [Totals()] * len(starts), trends)


@operation(Scope.READ)
async def get_call_breakdown(ctx: Context, query: CallBreakdownQuery) -> list[CallBucket]:
    """Get calls, errors and durations by release, environment or client, the most called first."""
    async with ctx.db.session() as session:
        sums = await sum_calls(session, ctx.project_id, query, Label(query.by))
    buckets = (CallBucket.of(totals, value=name or None) for (name,), totals in sums.items())
    return sorted(buckets, key=lambda bucket: -bucket.calls)


async def issues_of_tool(ctx: Context, filter: CallFilter) -> list[Issue]:
    """Return the latest issues of the filter's tool."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        spellings = [each for names in (await reports_by_tool(session, project_id, filter)).values() for each in names]
    names = [filter.tool_name, *spellings[:_SPELLINGS_SEARCHED]]
    query = IssueQuery.parse(
        {
            "tool_names": names,
            "environment": filter.environment,
            "sort": IssueSort.LAST_SEEN_DESC,
            "per_page": _ISSUES_SHOWN,
        }
    )
    return (await list_issues(ctx, query)).items


async def seen_releases(ctx: Context, environment: str | None) -> list[SeenRelease]:
    """Return the releases that have calls, newest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return newest_first(await recent_releases(session, project_id, LIMITS[Label.RELEASE], environment))


@operation(Scope.READ)
async def list_releases(ctx: Context, filter: CallFilter) -> list[Release]:
    """List the releases that have calls or reports, newest first. Without `since`, all of those count."""
    matching = FeedbackFilter.parse(filter.report_criteria() | ({} if filter.since else {"since": None}))
    filter = filter.model_copy(update={"since": filter.since or UNIX_EPOCH})
    async with ctx.db.session() as session:
        sums = await sum_calls(session, ctx.project_id, filter, Label.RELEASE, durations=False)
        buckets = await count_by(session, ctx.project_id, Dimension.RELEASE, matching, MAX_REPORTED_NAMES)
        reports = {bucket.value: bucket.count for bucket in buckets if bucket.value}
        called = await recent_releases(session, ctx.project_id, LIMITS[Label.RELEASE], filter.environment)
        uncounted = reports.keys() - {seen.name for seen in called}
        reported = await reported_releases(session, ctx.project_id, uncounted, filter.environment)
    return [
        _release(seen, sums.get((seen.name,), Totals()), reports.get(seen.name, 0))
        for seen in newest_first([*called, *reported])
        if (seen.name,) in sums or seen.name in reports
    ]


def _release(seen: SeenRelease, totals: Totals, reports: int) -> Release:
    return Release(
        name=seen.name,
        first_seen=seen.first_hour,
        calls=totals.calls,
        errors=totals.errors,
        estimated=totals.calls_variance > 0,
        reports=reports,
    )
