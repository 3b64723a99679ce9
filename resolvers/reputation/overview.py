"""The dashboard's agent pages. They use the cache but no language model, and are not logged as tool calls."""

from asyncio import to_thread

from db.reputation import records, scores, statistics
from db.reputation.directory import any_agent, search_agents
from domain.access.keys import DEFAULT_PROJECT, Scope
from domain.common.errors import Forbidden
from domain.common.paging import NumberedPage
from domain.reputation.analysis.clients import analyse_clients
from domain.reputation.arguments import ClientsQuery, FeedbacksQuery, PeriodQuery, ValidationsQuery
from domain.reputation.overview import AgentOverview, AgentSearch, ListedAgent, ScoreChart
from domain.reputation.records import PASS_MARK
from domain.reputation.samples import SAMPLE_CHAIN
from domain.reputation.tiers import RAW
from resolvers.context import Context
from resolvers.operation import operation
from resolvers.reputation.request import ToolRequest, unknown_agent
from resolvers.reputation.tools import QueryTool

# Ratings are public, so a key that may read reports may look at them too.
SCOPES = (Scope.READ, Scope.QUERY)

_ROWS = 10


@operation(SCOPES)
async def list_agents(ctx: Context, request: AgentSearch) -> NumberedPage[ListedAgent]:
    """List the ERC-8004 agents that this server has data about."""
    async with ctx.db.session() as session:
        return NumberedPage[ListedAgent].of(*await search_agents(session, request), request)


async def has_agents(ctx: Context) -> bool:
    ctx.require(*SCOPES)
    async with ctx.db.session() as session:
        return await any_agent(session)


def may_see_overview(ctx: Context, chain_id: int | None) -> bool:
    """With billing on, a customer may not read here for free what the tools charge for."""
    project = ctx.require(*SCOPES).project
    return not ctx.services.policy.billing or project == DEFAULT_PROJECT or chain_id == SAMPLE_CHAIN


@operation(SCOPES)
async def get_agent_overview(ctx: Context, query: PeriodQuery) -> AgentOverview:
    """Get all that an agent's page shows. Where queries are charged for, only the default project may ask."""
    if not may_see_overview(ctx, query.chain_id):
        raise Forbidden(
            f"This server charges for reputation queries, so only the project {DEFAULT_PROJECT} has this page. "
            "Ask the tools over GraphQL, REST or MCP."
        )
    return await ctx.services.answers.get(_OVERVIEW, query)


async def _read_overview(request: ToolRequest[PeriodQuery]) -> AgentOverview:
    query, now = request.query, request.now
    latest = {"agent_id": query.agent_id, "limit": _ROWS}
    async with request.db.snapshot() as session:
        # Which tags are flags has to come from the snapshot too.
        found = await records.find_agents(session, query.agent_id)
        if not (agent := next((each for each in found if each.chain_id == request.agent.chain_id), None)):
            raise unknown_agent(query)
        profile = await records.profile(session, agent)
        summary = await statistics.summary(session, agent, query.period, now)
        given = await scores.scores_in(session, agent, query.period.span(now))
        first_rated = await scores.first_rated(session, agent)
        ratings, rating_count = await records.rating_page(session, [agent], FeedbacksQuery.parse(latest))
        validations, validation_count = await records.validation_page(session, [agent], ValidationsQuery.parse(latest))
    every_client = ClientsQuery.parse({"agent_id": query.agent_id, "period": query.period, "min_feedbacks": 1})
    return await to_thread(
        lambda: AgentOverview(
            agent_id=query.agent_id,
            profile=profile,
            summary=summary,
            positive_scores=sum(score.value >= PASS_MARK for score in given),
            chart=ScoreChart.of(given, query.period),
            clients=analyse_clients(agent, every_client, given, first_rated, summary.excluded, now),
            ratings=ratings,
            rating_count=rating_count,
            validations=validations,
            validation_count=validation_count,
        )
    )


# Cached as one answer, since answers cached apart would be of different moments.
_OVERVIEW = QueryTool("agentOverview", "Overview", "An agent's page.", RAW, PeriodQuery, AgentOverview, _read_overview)
