"""The dashboard's agent pages. They use the cache but no language model, and are not logged as tool calls."""

from db.reputation.directory import search_agents
from domain.access.keys import DEFAULT_PROJECT, Scope
from domain.common.errors import Forbidden
from domain.common.paging import NumberedPage
from domain.feedback.summary import Granularity
from domain.reputation.arguments import PeriodQuery
from domain.reputation.overview import AgentOverview, AgentSearch, ListedAgent
from domain.reputation.periods import Period
from domain.reputation.samples import SAMPLE_CHAIN
from resolvers.context import Context
from resolvers.reputation import tools
from resolvers.reputation.request import Q, R
from resolvers.reputation.tools import QueryTool

# Ratings are public, so a key that may read reports may look at them too.
SCOPES = (Scope.READ, Scope.QUERY)

_ROWS = 10


async def list_agents(ctx: Context, request: AgentSearch) -> NumberedPage[ListedAgent]:
    ctx.require(*SCOPES)
    async with ctx.db.session() as session:
        return NumberedPage[ListedAgent].of(*await search_agents(session, request), request)


async def agent_overview(ctx: Context, query: PeriodQuery) -> AgentOverview:
    project = ctx.require(*SCOPES).project
    # Otherwise a customer could read here for free what the tools charge for.
    if ctx.services.policy.billing and project != DEFAULT_PROJECT and query.chain_id != SAMPLE_CHAIN:
        raise Forbidden(
            f"This server charges for reputation queries, so only the project {DEFAULT_PROJECT} has this page. "
            "Ask the tools over GraphQL, REST or MCP."
        )

    async def ask(tool: QueryTool[Q, R], **more: object) -> R:
        arguments = {"agent_id": query.agent_id, "chain_id": query.chain_id, "period": query.period, **more}
        return await ctx.services.answers.get(tool, tool.arguments.parse(arguments))

    summary = await ask(tools.SUMMARY)
    is_long = query.period in (Period.DAYS_365, Period.ALL)
    return AgentOverview(
        profile=await ask(tools.PROFILE),
        summary=summary,
        trend=await ask(tools.TREND, granularity=Granularity.WEEK if is_long else Granularity.DAY),
        clients=await ask(tools.CLIENTS) if summary.metrics.total_feedbacks else None,
        ratings=await ask(tools.RATINGS, limit=_ROWS),
        validations=await ask(tools.VALIDATIONS, limit=_ROWS),
    )
