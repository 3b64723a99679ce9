"""Pages for the health of tools, a single tool, and one release against another."""

from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, Literal

from starlette.requests import Request

from dashboard.environments import chosen_environment
from dashboard.formats import bucket_names, counted, milliseconds, rate
from dashboard.lists.listing import PAGE_SIZE
from dashboard.page import Page, Section, View
from dashboard.pages.issues import with_sparklines
from domain.calls.health import CallFilter, ToolHealth, Totals
from domain.calls.labels import OVERFLOW
from domain.calls.releases import ReleasePair
from domain.calls.trends import CallBreakdownQuery, CallDimension, CallTrendPoint
from domain.common.inputs import Choice, Input, Text
from domain.common.paging import NumberedPage, PageNumber
from resolvers.calls.health import compare_releases, get_tool_health
from resolvers.calls.spans import get_span_arrivals
from resolvers.calls.trends import call_trend, call_trends, get_call_breakdown, issues_of_tool, seen_releases
from resolvers.context import Context
from transport.queries import read_query

SECTION = Section("Tools", "/tools", "pulse", by_environment=True)


class Period(Choice):
    DAY = "24h"
    WEEK = "7d"
    MONTH = "30d"


# The number of points in a period's charts, and the span of each.
_POINTS = {
    Period.DAY: (24, timedelta(hours=1)),
    Period.WEEK: (28, timedelta(hours=6)),
    Period.MONTH: (30, timedelta(days=1)),
}


class _PeriodQuery(Input):
    period: Period = Period.WEEK

    @property
    def span(self) -> timedelta:
        return _POINTS[self.period][1]

    def filter(self, tool_name: str | None = None) -> CallFilter:
        """Return the filter whose last point ends with the current hour."""
        since = datetime.now(UTC) + timedelta(hours=1) - _POINTS[self.period][0] * self.span
        return CallFilter(since=since, tool_name=tool_name, environment=chosen_environment())


class _ToolsQuery(_PeriodQuery):
    sort: Literal["tool_name", "calls", "errors", "error_rate", "p50_ms", "p95_ms", "reports"] = "errors"
    page: int = 1


class _ToolQuery(_PeriodQuery):
    # The tool is a query parameter, not a path segment, because its name may be any text.
    name: Text


class _ReleasesQuery(Input):
    base: Text | None = None
    head: Text | None = None


async def show_tools(ctx: Context, request: Request) -> View:
    query = read_query(request, _ToolsQuery)
    filter, value = query.filter(), attrgetter(query.sort)
    tools = await get_tool_health(ctx, filter)
    tools = sorted(tools, key=lambda tool: value(tool) or 0, reverse=query.sort != "tool_name")
    wanted = PageNumber(page=query.page, per_page=PAGE_SIZE)
    values = {
        "query": query,
        "periods": Period,
        "page": NumberedPage.of(tools[wanted.offset :][:PAGE_SIZE], len(tools), wanted),
        "trends": await call_trends(ctx, filter, query.span),
        "overflow": OVERFLOW,
        "spans": await get_span_arrivals(ctx),
    }
    return View("tools.html", values)


async def show_tool(ctx: Context, request: Request) -> View:
    query = read_query(request, _ToolQuery)
    filter = query.filter(query.name)
    found, trend = await get_tool_health(ctx, filter), await call_trend(ctx, filter, query.span)
    values = {
        "query": query,
        "periods": Period,
        "tool": found[0] if found else ToolHealth.of(Totals(), tool_name=query.name, reports=0),
        "releases": await get_call_breakdown(ctx, CallBreakdownQuery(by=CallDimension.RELEASE, **dict(filter))),
        "clients": await get_call_breakdown(ctx, CallBreakdownQuery(by=CallDimension.CLIENT_TYPE, **dict(filter))),
        "issues": await with_sparklines(ctx, await issues_of_tool(ctx, filter)),
        "volume": [_volume(each, query.period) for each in trend],
        "latency": [_latency(each, query.period) for each in trend],
    }
    return View("tool.html", values)


def _point(start: datetime, period: Period, text: str, **values: object) -> dict[str, Any]:
    label, name = bucket_names(start, hourly=period is Period.DAY)
    return {"label": label, "title": f"From {name}: {text}", **values}


def _volume(calls: CallTrendPoint, period: Period) -> dict[str, Any]:
    text = f"{counted(calls.calls, 'call')}, {counted(calls.errors, 'error')} ({rate(calls.error_rate)})"
    return _point(calls.start, period, text, value=calls.calls, part=calls.errors)


def _latency(calls: CallTrendPoint, period: Period) -> dict[str, Any]:
    text = f"{milliseconds(calls.p95_ms)}, with a median of {milliseconds(calls.p50_ms)}"
    return _point(calls.start, period, text, value=calls.p95_ms)


async def show_releases(ctx: Context, request: Request) -> View:
    """Compare the newest release, unless another is named, with the one before it."""
    query = read_query(request, _ReleasesQuery)
    names = [release.name for release in await seen_releases(ctx, chosen_environment())]
    head = query.head or next(iter(names), None)
    base = query.base or next(iter(names[names.index(head) + 1 :] if head in names else names), None)
    tools = (
        await compare_releases(ctx, ReleasePair(base=base, head=head, environment=chosen_environment()))
        if base and head
        else []
    )
    choices = list(dict.fromkeys(filter(None, [*names, base, head])))
    return View("releases.html", {"names": choices, "base": base, "head": head, "tools": tools})


PAGES = [
    Page("/tools", SECTION, show_tools),
    Page("/tool", SECTION, show_tool),
    Page("/releases", Section("Releases", "/releases", "tag", by_environment=True), show_releases),
]
