"""Tiers 0 and 1, which Postgres answers."""

from db.reputation import records, statistics
from domain.reputation.arguments import (
    AgentQuery,
    FeedbacksQuery,
    PeriodQuery,
    TrendMetric,
    TrendQuery,
    ValidationsQuery,
)
from domain.reputation.periods import Period
from domain.reputation.records import AgentProfile, RatingList, ValidationList
from domain.reputation.summary import ReputationPoint, ReputationSummary, ReputationTrend, TrendOutline
from domain.summary import Granularity
from resolvers.reputation.inquiry import Inquiry, unknown_agent


async def list_ratings(inquiry: Inquiry[FeedbacksQuery]) -> RatingList:
    query = inquiry.query
    async with inquiry.db.connection() as connection:
        page, total = await records.rating_page(connection, inquiry.agents, query)
    return RatingList(agent_id=query.agent_id, feedbacks=page, total=total, has_more=query.offset + len(page) < total)


async def list_validations(inquiry: Inquiry[ValidationsQuery]) -> ValidationList:
    query = inquiry.query
    async with inquiry.db.connection() as connection:
        page, total = await records.validation_page(connection, inquiry.agents, query)
    has_more = query.offset + len(page) < total
    return ValidationList(agent_id=query.agent_id, validations=page, total=total, has_more=has_more)


async def get_profile(inquiry: Inquiry[AgentQuery]) -> AgentProfile:
    async with inquiry.db.connection() as connection:
        profile = await records.profile(connection, inquiry.agent)
    if profile is None:
        raise unknown_agent(inquiry.query)
    return profile


async def summarise(inquiry: Inquiry[PeriodQuery]) -> ReputationSummary:
    agent, span = inquiry.agent, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.connection() as connection:
        return ReputationSummary(
            agent_id=agent.agent_id,
            chain_id=agent.chain_id,
            period=inquiry.query.period,
            metrics=await statistics.metrics(connection, agent, span),
            tags=await statistics.tag_counts(connection, agent, span),
            excluded=await statistics.excluded(connection, agent, span),
        )


async def trace_trend(inquiry: Inquiry[TrendQuery]) -> ReputationTrend:
    agent, query = inquiry.agent, inquiry.query
    span, week = query.period.span(inquiry.now), Period.DAYS_7.span(inquiry.now)
    async with inquiry.db.connection() as connection:
        points = await statistics.series(connection, agent, span, query.granularity, query.metric)
        excluded = await statistics.excluded(connection, agent, span)
        if query.metric is TrendMetric.AVERAGE_SCORE:
            last_week = await statistics.mean_score(connection, agent, week)
        else:
            daily = await statistics.series(connection, agent, week, Granularity.DAY, query.metric)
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
