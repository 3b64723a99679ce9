"""Tools that read counts of calls, and of the reports beside them."""

from functools import partial

from domain.access.keys import Scope
from domain.calls.health import CallFilter
from domain.calls.releases import ReleasePair
from domain.calls.timeline import TimelineQuery
from domain.feedback.breakdown import BreakdownQuery
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.results import Content, as_object, truncate_fields
from resolvers.calls.health import compare_releases, tool_health
from resolvers.calls.timeline import session_timeline
from resolvers.context import Context
from resolvers.feedback.breakdown import feedback_breakdown


async def _timeline(ctx: Context, query: TimelineQuery) -> Content:
    timeline = as_object(await session_timeline(ctx, query))
    for entry in timeline["items"]:
        entry["feedback"] = entry["feedback"] and truncate_fields(entry["feedback"])
    return timeline


_read_tool = partial(Tool, scope=Scope.READ, effect=Effect.READS, untrusted=True)

TOOLS = [
    _read_tool(
        name="get_tool_health",
        title="Get the tools' health",
        description=(
            "Get each tool's calls, errors, error rate, median and 95th percentile duration, and number of reports, "
            "most errors first. It covers the last 7 days unless since is given."
        ),
        input=CallFilter,
        run=tool_health,
    ),
    _read_tool(
        name="compare_releases",
        title="Compare two releases",
        description=(
            "Compare each tool in two releases. The verdict says whether its error rate in head is clearly worse or "
            "better than in base, by a statistical test."
        ),
        input=ReleasePair,
        run=compare_releases,
    ),
    _read_tool(
        name="get_session_timeline",
        title="Get a session's timeline",
        description="Get a session's tool calls and reports in the order they happened, to see what led to a report.",
        input=TimelineQuery,
        run=_timeline,
    ),
    _read_tool(
        name="get_feedback_breakdown",
        title="Count reports by a field",
        description="Count the reports that match by tool, release, client or another field, largest first.",
        input=BreakdownQuery,
        run=feedback_breakdown,
    ),
]
