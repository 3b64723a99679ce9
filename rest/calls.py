"""REST routes for tool calls."""

from starlette.requests import Request

from domain.access.keys import Scope
from domain.calls.health import CallFilter, ToolHealthList
from domain.calls.intake import MAX_CALLS_PER_REQUEST, CallBatch, CallReceipt
from domain.calls.releases import ReleasePair, ToolComparisonList
from domain.calls.timeline import Timeline, TimelineQuery
from domain.common.inputs import read_batch
from resolvers.calls.health import compare_releases, tool_health
from resolvers.calls.intake import submit_calls
from resolvers.calls.timeline import session_timeline
from resolvers.context import Context
from resolvers.runtime.pacing import paced
from rest.operations import operation
from rest.otlp.route import export_traces
from transport.bodies import read_json
from transport.queries import read_query


@operation(
    "POST",
    "/api/calls",
    "submit_calls",
    "Count tool calls",
    Scope.SUBMIT,
    body=CallBatch,
    result=CallReceipt,
    status=202,
    quota="calls",
)
async def _submit(ctx: Context, request: Request) -> CallReceipt:
    return await submit_calls(ctx, paced(read_batch(await read_json(request), "calls", MAX_CALLS_PER_REQUEST)))


@operation(
    "GET",
    "/api/calls/health",
    "get_tool_health",
    "Get tools' health",
    Scope.READ,
    query=CallFilter,
    result=ToolHealthList,
)
async def _health(ctx: Context, request: Request) -> ToolHealthList:
    return await tool_health(ctx, read_query(request, CallFilter))


@operation(
    "GET",
    "/api/calls/compare",
    "compare_releases",
    "Compare two releases",
    Scope.READ,
    query=ReleasePair,
    result=ToolComparisonList,
)
async def _compare(ctx: Context, request: Request) -> ToolComparisonList:
    return await compare_releases(ctx, read_query(request, ReleasePair))


@operation(
    "GET",
    "/api/calls/timeline",
    "get_session_timeline",
    "List a session's calls and reports",
    Scope.READ,
    query=TimelineQuery,
    result=Timeline,
)
async def _timeline(ctx: Context, request: Request) -> Timeline:
    return await session_timeline(ctx, read_query(request, TimelineQuery))


OPERATIONS = [_submit, export_traces, _health, _compare, _timeline]
