"""Tiers 0 and 1, which are computed in Postgres."""

from db.reputation import records, statistics
from domain.feedback.summary import Granularity
from domain.reputation import arguments
from domain.reputation.periods import Period
from domain.reputation.records import AgentProfile, RatingList, ValidationList
from domain.reputation.summary import ReputationPoint, ReputationSummary, ReputationTrend, TrendOutline
from resolvers.reputation.request import ToolRequest, unknown_agent


async def list_ratings(request: ToolRequest[arguments.FeedbacksQuery]) -> RatingList:
    query = request.query
    async with request.db.session() as session:
        page, total = await records.rating_page(session, request.agents, query)
    return RatingList(agent_id=query.agent_id, feedbacks=page, total=total, has_more=query.offset + len(page) < total)


async def list_validations(request: ToolRequest[arguments.ValidationsQuery]) -> ValidationList:
    query = request.query
    async with request.db.session() as session:
        page, total = await records.validation_page(session, request.agents, query)
    has_more = query.offset + len(page) < total
    return ValidationList(agent_id=query.agent_id, validations=page, total=total, has_more=has_more)


async def get_profile(request: ToolRequest[arguments.AgentQuery]) -> AgentProfile:
    async with request.db.session() as session:
        profile = await records.profile(session, request.agent)
    if profile is None:
        raise unknown_agent(request.query)
    return profile


async def summarise(request: ToolRequest[arguments.PeriodQuery]) -> ReputationSummary:
    async with request.db.snapshot() as session:
        return await statistics.summary(session, request.agent, request.query.period, request.now)


async def get_trend(request: ToolRequest[arguments.TrendQuery]) -> ReputationTrend:
    agent, query = request.agent, request.query
    span, week = query.period.span(request.now), Period.DAYS_7.span(request.now)
    async with request.db.session() as session:
        points = await statistics.series(session, agent, span, query.granularity, query.metric)
        excluded = await statistics.excluded(session, agent, span)
        if query.metric is arguments.TrendMetric.AVERAGE_SCORE:
            last_week = await statistics.mean_score(session, agent, week)
        else:
            daily = await statistics.series(session, agent, week, Granularity.DAY, query.metric)
            last_week = sum(count for _, count in daily) / 7
    return ReputationTrend(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=query.period,
        granularity=query.granularity,
        metric=query.metric,
        data_points=[ReputationPoint(timestamp=start, value=value) for start, value in points],
        trend=TrendOutline.of([value for _, value in points], last_week),
        excluded=excluded,
    )
