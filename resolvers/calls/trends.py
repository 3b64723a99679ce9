"""The series and tables behind the dashboard's pages for tools and releases."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from db.calls.labels import recent_releases
from db.calls.rollups import sum_calls
from domain.access.keys import Scope
from domain.calls.health import CallFilter, CallStatistics, Totals
from domain.calls.labels import LIMITS, Label
from domain.calls.releases import Release, newest_first
from domain.issues.models import Issue, IssueQuery, IssueSort
from resolvers.calls.health import reports_by_tool
from resolvers.context import Context
from resolvers.issues.read import list_issues

_ISSUES_SHOWN = 20
_SPELLINGS_SEARCHED = 5


class ToolDetail(NamedTuple):
    trend: dict[datetime, CallStatistics]
    # Both have the most called first. A release's name is empty for the calls that have none.
    releases: dict[str, CallStatistics]
    clients: dict[str, CallStatistics]
    issues: list[Issue]


def _starts(filter: CallFilter, span: timedelta) -> list[datetime]:
    first = filter.first_hour()
    return [first + span * step for step in range((datetime.now(UTC) - first) // span + 1)]


async def call_trends(ctx: Context, filter: CallFilter, span: timedelta) -> defaultdict[str, list[Totals]]:
    """Return each tool's calls and errors in each span of time up to now."""
    project_id, starts = ctx.require(Scope.READ).project_id, _starts(filter, span)
    async with ctx.db.session() as session:
        sums = await sum_calls(session, project_id, filter, Label.TOOL_NAME, span, durations=False)
    trends = {tool: [sums.get((tool, start), Totals()) for start in starts] for tool in {tool for tool, _ in sums}}
    return defaultdict(lambda: [Totals()] * len(starts), trends)


async def tool_detail(ctx: Context, filter: CallFilter, span: timedelta) -> ToolDetail:
    """Describe the filter's tool."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        by_time = await sum_calls(session, project_id, filter, span)
        by_release = await sum_calls(session, project_id, filter, Label.RELEASE)
        by_client = await sum_calls(session, project_id, filter, Label.CLIENT_TYPE)
        spellings = [each for names in (await reports_by_tool(session, project_id, filter)).values() for each in names]
    names = [filter.tool_name, *spellings[:_SPELLINGS_SEARCHED]]
    query = IssueQuery.parse({"tool_names": names, "sort": IssueSort.LAST_SEEN_DESC, "per_page": _ISSUES_SHOWN})
    latest = (await list_issues(ctx, query)).items
    releases, clients = (
        {name: CallStatistics.of(totals) for (name,), totals in sorted(sums.items(), key=lambda item: -item[1].calls)}
        for sums in (by_release, by_client)
    )
    trend = {start: CallStatistics.of(by_time.get((start,), Totals())) for start in _starts(filter, span)}
    return ToolDetail(trend, releases, clients, latest)


async def list_releases(ctx: Context) -> list[Release]:
    """Return the releases that have calls, newest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return newest_first(await recent_releases(session, project_id, LIMITS[Label.RELEASE]))
