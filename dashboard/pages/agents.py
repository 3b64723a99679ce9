"""Pages for ERC-8004 agents and their reputation."""

from datetime import UTC, datetime
from typing import Any

from starlette.requests import Request

from dashboard.formats import day
from dashboard.page import Page, Section, View
from domain.reputation.arguments import PeriodQuery
from domain.reputation.ingest.models import OFF_CHAIN
from domain.reputation.overview import AgentSearch
from domain.reputation.periods import Period
from domain.reputation.samples import SAMPLE_CHAIN
from domain.reputation.summary import ReputationTrend
from resolvers.context import Context
from resolvers.reputation.overview import SCOPES, agent_overview, list_agents
from transport.queries import read_query

_MAX_POINTS = 156
_MAX_TIMESTAMP = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def _moment(timestamp: int) -> datetime:
    return datetime.fromtimestamp(min(timestamp, _MAX_TIMESTAMP), UTC)


def _chain_name(chain_id: int) -> str:
    return {OFF_CHAIN: "Off chain", SAMPLE_CHAIN: "Samples"}.get(chain_id, f"Chain {chain_id}")


def _points(trend: ReputationTrend) -> list[dict[str, Any]]:
    """Build the chart's points. Buckets without scores become gaps, so that the time axis is evenly spaced."""
    values = {point.timestamp: point.value for point in trend.data_points}
    starts = range(min(values), max(values) + 1, int(trend.granularity.span.total_seconds())) if values else range(0)
    return [{"label": day(_moment(start)), "value": values.get(start)} for start in starts[-_MAX_POINTS:]]


_HELPERS = {"moment": _moment, "chain_name": _chain_name}


async def show_agents(ctx: Context, request: Request) -> View:
    search = read_query(request, AgentSearch)
    return View("agents.html", {"page": await list_agents(ctx, search), "search": search.search, **_HELPERS})


async def show_agent(ctx: Context, request: Request) -> View:
    query = PeriodQuery.parse({"period": request.query_params.get("period"), **request.path_params})
    agent = await agent_overview(ctx, query)
    return View("agent.html", {"agent": agent, "points": _points(agent.trend), "periods": list(Period), **_HELPERS})


_SECTION = Section("Agents", "/agents", "star", SCOPES)
PAGES = [Page("/agents", _SECTION, show_agents), Page("/agents/{chain_id}/{agent_id}", _SECTION, show_agent)]
