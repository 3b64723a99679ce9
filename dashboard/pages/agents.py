"""Pages for ERC-8004 agents and their reputation."""

from datetime import UTC, datetime
from functools import partial
from time import time
from typing import Any

from starlette.requests import Request

from dashboard.formats import day
from dashboard.page import Page, Section, View
from domain.reputation.arguments import PeriodQuery
from domain.reputation.ingest.models import ADDRESS, OFF_CHAIN
from domain.reputation.overview import AgentSearch, ScoreChart
from domain.reputation.periods import Period
from domain.reputation.samples import SAMPLE_CHAIN
from resolvers.context import Context
from resolvers.reputation.overview import SCOPES, get_agent_overview, has_agents, list_agents, may_see_overview
from transport.queries import read_query

_DAYS_WITHOUT_YEARS = 240
_MAX_TIMESTAMP = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp())


def _moment(timestamp: int) -> datetime:
    return datetime.fromtimestamp(min(timestamp, _MAX_TIMESTAMP), UTC)


def _chain_name(chain_id: int) -> str:
    return {OFF_CHAIN: "Off chain", SAMPLE_CHAIN: "Samples"}.get(chain_id, f"Chain {chain_id}")


def _short_address(text: str) -> str:
    """Abbreviate hexadecimal addresses only. Names, such as e-mail addresses, may differ anywhere."""
    return f"{text[:8]}…{text[-4:]}" if ADDRESS.fullmatch(text) else text


def _points(chart: ScoreChart) -> list[dict[str, Any]]:
    points = []
    for point in chart.points:
        moment, value = _moment(point.start), point.mean
        label = f"{moment:%b %Y}" if chart.bucket_days * len(chart.points) > _DAYS_WITHOUT_YEARS else day(moment)
        points.append({"label": label, "value": value, "title": f"From {day(moment)}, {moment.year}: {value}"})
    return points


_HELPERS = {"moment": _moment, "chain_name": _chain_name, "short_address": _short_address}


async def show_agents(ctx: Context, request: Request) -> View:
    search = read_query(request, AgentSearch)
    values = {
        "page": await list_agents(ctx, search),
        "search": search.search,
        "has_page": partial(may_see_overview, ctx),
    }
    return View("agents.html", values | _HELPERS)


async def show_agent(ctx: Context, request: Request) -> View:
    query = PeriodQuery.parse({"period": request.query_params.get("period"), **request.path_params})
    agent = await get_agent_overview(ctx, query)
    # Unless a period is chosen, the page opens on one that has the latest rating.
    latest = max((rating.timestamp for rating in agent.ratings), default=None)
    if "period" not in request.query_params and latest is not None and latest < query.period.span(int(time())).start:
        agent = await get_agent_overview(ctx, query.model_copy(update={"period": Period.ALL}))
    return View("agent.html", {"agent": agent, "points": _points(agent.chart), "periods": list(Period), **_HELPERS})


_SECTION = Section("Agents", "/agents", "star", SCOPES, is_in_use=has_agents)
PAGES = [Page("/agents", _SECTION, show_agents), Page("/agents/{chain_id}/{agent_id}", _SECTION, show_agent)]
