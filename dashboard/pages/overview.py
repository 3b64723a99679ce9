"""The front page: report counts, the trend, and the top and regressed issues, or the summary of one week."""

from datetime import UTC, datetime
from functools import partial

from starlette.requests import Request

from dashboard.environments import chosen_environment
from dashboard.formats import bucket_names, counted
from dashboard.links import link
from dashboard.page import Page, Section, View
from dashboard.pages.issues import with_sparklines
from domain.access.keys import Scope
from domain.common.inputs import Choice, Input, Text
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import MISTAKES, UNRESOLVED, Severity
from domain.feedback.summary import Granularity, TrendQuery
from domain.issues.models import IssueQuery, IssueSort
from domain.weekly import Week
from resolvers.access.members import list_members
from resolvers.context import Context
from resolvers.diagnostics import get_job_health
from resolvers.feedback.summary import get_feedback_summary, get_feedback_trend
from resolvers.issues.read import find_oldest_issue, list_issues
from resolvers.mistakes import count_unresolved_mistakes
from resolvers.weekly import get_weekly_summary
from transport.queries import read_query


class Period(Choice):
    DAY = "24h"
    MONTH = "30d"
    QUARTER = "90d"


class _OverviewQuery(Input):
    period: Period = Period.MONTH
    week: Text | None = None


_BUCKETS = {
    Period.DAY: (24, Granularity.HOUR),
    Period.MONTH: (30, Granularity.DAY),
    Period.QUARTER: (90, Granularity.DAY),
}


async def show_overview(ctx: Context, request: Request) -> View:
    query, environment = read_query(request, _OverviewQuery), chosen_environment()
    if query.week:
        weekly = await get_weekly_summary.perform(ctx, {"week": query.week, "environment": environment})
        return View("week.html", {"summary": weekly, "week": Week.starting(weekly.week)})
    period = query.period
    summary = await get_feedback_summary(ctx, FeedbackFilter(environment=environment))
    offer = {"offers_account": ctx.allows(Scope.ADMIN) and not await list_members(ctx)}
    if not (summary.total or environment):
        return View("welcome.html", {"address": ctx.services.policy.public_url, **offer})
    unresolved = partial(IssueQuery, status=UNRESOLVED, environment=environment)
    top = await list_issues(ctx, unresolved(sort=IssueSort.COUNT_DESC, per_page=8))
    mistakes = await count_unresolved_mistakes(ctx, environment)
    values = {
        "summary": summary,
        "mistakes": mistakes,
        # This filter makes the list count rows, so it is added only if it leaves something out.
        "unresolved_link": link("/feedback", status=UNRESOLVED, **{"not.failure_kind": MISTAKES if mistakes else None}),
        "oldest": await find_oldest_issue(ctx, unresolved()),
        "jobs": await get_job_health(ctx),
        "period": period,
        "periods": Period,
        "last_week": Week.last_whole().start.date(),
        "trend": await _trend(ctx, *_BUCKETS[period]),
        "open_issues": top.total,
        "top": await with_sparklines(ctx, top.items),
        "regressed": await list_issues(ctx, unresolved(regressed=True, per_page=3)),
    }
    return View("overview.html", values | offer)


async def _trend(ctx: Context, buckets: int, granularity: Granularity) -> list[dict[str, object]]:
    since = granularity.start_of(datetime.now(UTC)) - (buckets - 1) * granularity.span
    query = partial(TrendQuery, since=since, granularity=granularity, environment=chosen_environment())
    everything = await get_feedback_trend(ctx, query())
    high = await get_feedback_trend(ctx, query(severity=(Severity.HIGH,)))
    points: list[dict[str, object]] = []
    for point, urgent in zip(everything, high, strict=False):
        label, name = bucket_names(point.start, hourly=granularity is Granularity.HOUR)
        start, end = (f"{moment:%Y-%m-%dT%H:%M}" for moment in (point.start, point.start + granularity.span))
        points.append(
            {
                "label": label,
                "value": point.count,
                "part": min(urgent.count, point.count),
                "title": f"From {name}: {counted(point.count, 'report')}, {urgent.count:,} of high severity",
                "href": link("/feedback", since=start, before=end),
            }
        )
    return points


PAGES = [Page("/", Section("Overview", "/", "overview", by_environment=True), show_overview)]
