"""The health of tools, now and live, and the comparison of two releases."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Any

from db.calls.labels import called_tools, missed_tools, reports_beside
from db.calls.rollups import sum_calls
from db.core.session import Session
from db.feedback.breakdown import count_by
from db.feedback.events import log_state
from domain.access.keys import Scope
from domain.calls.health import CallFilter, Measured, ToolHealth, Totals, called_name
from domain.calls.labels import Label
from domain.calls.releases import ReleasePair, ToolComparison, busiest_environment, compare
from domain.common.errors import NotFound
from domain.common.times import UNIX_EPOCH
from domain.feedback.breakdown import Dimension
from domain.feedback.filters import FeedbackFilter
from resolvers.context import Context
from resolvers.operation import operation
from resolvers.streams.live_query import watch_value

# A report's `tool_name` is free text, so nothing else limits how many distinct ones there are.
MAX_REPORTED_NAMES = 2000


@operation(Scope.READ)
async def get_tool_health(ctx: Context, filter: CallFilter) -> list[ToolHealth]:
    """Get each tool's calls, errors, durations and reports, most errors first."""
    async with ctx.db.session() as session:
        return list((await _read_health(session, ctx.project_id, filter)).health.values())


@operation(Scope.READ)
async def compare_releases(ctx: Context, pair: ReleasePair) -> list[ToolComparison]:
    """Compare each tool over all the calls of two releases in one environment, worse ones first."""
    async with ctx.db.session() as session:
        base_calls = await _calls_by_environment(session, ctx.project_id, pair.base, "base")
        head_calls = await _calls_by_environment(session, ctx.project_id, pair.head, "head")
        environment = pair.environment or busiest_environment(base_calls, head_calls)
        of_base, of_head = (
            CallFilter(since=UNIX_EPOCH, release=name).within(environment) for name in (pair.base, pair.head)
        )
        base = await _read_health(session, ctx.project_id, of_base)
        head = await _read_health(session, ctx.project_id, of_head)
        missed = await missed_tools(session, ctx.project_id, of_head, base.totals.keys() - head.totals.keys())
    return compare(base, head, missed, environment or None)


async def _calls_by_environment(session: Session, project_id: int, release: str, field: str) -> dict[str, int]:
    filter = CallFilter(since=UNIX_EPOCH, release=release)
    sums = await sum_calls(session, project_id, filter, Label.ENVIRONMENT, durations=False)
    if sums or await count_by(session, project_id, Dimension.RELEASE, FeedbackFilter(release=release), 1):
        return {name: totals.calls for (name,), totals in sums.items()}
    raise NotFound(f"No call or report names the release {release!r}.", field)


@dataclass(frozen=True, slots=True)
class LiveHealth:
    tools: list[ToolHealth]
    # Subscribers share this cache of serialised responses.
    renderings: dict[Any, Any] = field(default_factory=dict, compare=False)


def watch_tool_health(ctx: Context, filter: CallFilter) -> AsyncGenerator[LiveHealth]:
    """Yield the tools' health now, then whenever it changes. Calls send no notification, so polling finds them."""

    async def query(session: Session, project_id: int) -> LiveHealth:
        return LiveHealth(list((await _read_health(session, project_id, filter)).health.values()))

    return watch_value(ctx, filter, query, _health_version)


async def _health_version(session: Session, project_id: int, filters: Sequence[CallFilter]) -> object:
    """Change with each call in any filter's period, with each event, and when the default period moves on."""
    period = CallFilter(since=min(filter.first_hour() for filter in filters))
    totals = await sum_calls(session, project_id, period, durations=False)
    return period, totals, await log_state(session, project_id), CallFilter().first_hour()


async def _read_health(session: Session, project_id: int, filter: CallFilter) -> Measured:
    totals = {name: each for (name,), each in (await sum_calls(session, project_id, filter, Label.TOOL_NAME)).items()}
    reports = await reports_by_tool(session, project_id, filter)
    tools = [
        ToolHealth.of(totals.get(name, Totals()), tool_name=name, reports=sum(reports.get(name, {}).values()))
        for name in totals.keys() | reports.keys()
    ]
    return Measured(totals, {tool.tool_name: tool for tool in sorted(tools, key=lambda tool: tool.rank)})


async def reports_by_tool(session: Session, project_id: int, filter: CallFilter) -> dict[str, dict[str, int]]:
    """Count each tool's reports in the filter's hours, by the spelling of its name that they use."""
    matching = await reports_beside(session, project_id, filter)
    buckets = await count_by(session, project_id, Dimension.TOOL_NAME, matching, MAX_REPORTED_NAMES)
    called = await called_tools(session, project_id)
    reports = defaultdict[str, dict[str, int]](dict)
    for bucket in buckets:
        if bucket.value and (filter.tool_name in (None, name := called_name(bucket.value, called))):
            reports[name][bucket.value] = bucket.count
    return reports
