"""Aggregates over scores, computed in Postgres."""

from db.core.session import Session
from db.reputation.filters import AGENT_SCORES, EXCLUSION, HAS_TAG, IN_SPAN, IS_SCORE, OF_AGENT, parameters
from domain.feedback.summary import Granularity
from domain.reputation.analysis.baseline import AgentStats
from domain.reputation.arguments import TrendMetric
from domain.reputation.periods import SINCE_MONDAY, Period, Span
from domain.reputation.records import PASS_MARK, Exclusion
from domain.reputation.scores import Agent
from domain.reputation.summary import MAX_TAGS, SCORE_BANDS, ExcludedRatings, ReputationMetrics, ReputationSummary

_POSITIVE_RATIO = f"count(*) FILTER (WHERE score >= {PASS_MARK}) / nullif(count(*), 0)::float8"


async def summary(session: Session, agent: Agent, period: Period, now: int) -> ReputationSummary:
    span = period.span(now)
    return ReputationSummary(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=period,
        metrics=await _metrics(session, agent, span),
        tags=await _tag_counts(session, agent, span),
        excluded=await excluded(session, agent, span),
    )


async def _metrics(session: Session, agent: Agent, span: Span) -> ReputationMetrics:
    up_to_bounds = ", ".join(f"count(*) FILTER (WHERE score <= {bound})" for bound in SCORE_BANDS.values())
    query = f"""
        SELECT * FROM (
            SELECT avg(score) AS average_score, percentile_cont(0.5) WITHIN GROUP (ORDER BY score) AS median_score,
                   min(score) AS min_score, max(score) AS max_score, count(*) AS total_feedbacks,
                   {_POSITIVE_RATIO} AS positive_ratio, ARRAY[{up_to_bounds}] AS up_to_bounds
            FROM {AGENT_SCORES}
        ) overall, (
            SELECT count(*) AS unique_clients, percentile_cont(0.5) WITHIN GROUP (ORDER BY mean) AS robust_score
            FROM (SELECT avg(score) AS mean FROM {AGENT_SCORES} GROUP BY client) means
        ) by_client
    """
    [row] = await session.fetch_all(query, parameters(agent, span))
    totals = row.pop("up_to_bounds")
    bands = {band: total - below for band, total, below in zip(SCORE_BANDS, totals, [0, *totals], strict=False)}
    return ReputationMetrics(score_distribution=bands, **row)


async def _tag_counts(session: Session, agent: Agent, span: Span) -> dict[str, int]:
    query = f"""
        SELECT tag, sum(scores)::bigint AS scores
        FROM (SELECT tag1, tag2, count(*) AS scores FROM {AGENT_SCORES} GROUP BY tag1, tag2) pairs,
             LATERAL (VALUES (tag1), (nullif(tag2, tag1))) AS carried (tag)
        WHERE tag <> '' GROUP BY tag ORDER BY scores DESC, tag LIMIT {MAX_TAGS}
    """
    return dict(await session.fetch_tuples(query, parameters(agent, span)))


async def excluded(session: Session, agent: Agent, span: Span, tag: str | None = None) -> ExcludedRatings:
    query = f"""
        SELECT {EXCLUSION} AS reason, count(*) FROM ratings
        WHERE {OF_AGENT} AND {IN_SPAN} AND NOT ({IS_SCORE}) AND {HAS_TAG if tag else "true"} GROUP BY reason
    """
    counts = dict(await session.fetch_tuples(query, parameters(agent, span, tag=tag)))
    return ExcludedRatings.model_validate({reason.value: counts.get(reason, 0) for reason in Exclusion})


async def series(
    session: Session, agent: Agent, span: Span, granularity: Granularity, metric: TrendMetric
) -> list[tuple[int, float]]:
    """Return the start and the value of each bucket that has scores, oldest first."""
    bucket = f"timestamp - (timestamp + {SINCE_MONDAY}) %% {int(granularity.span.total_seconds())} AS bucket"
    if metric is TrendMetric.CLIENT_COUNT:
        source = f"(SELECT DISTINCT {bucket}, client FROM {AGENT_SCORES}) visits"
    else:
        source = f"(SELECT {bucket}, score FROM {AGENT_SCORES}) scores"
    value = "avg(score)" if metric is TrendMetric.AVERAGE_SCORE else "count(*)"
    query = f"SELECT bucket, {value} FROM {source} GROUP BY bucket ORDER BY bucket"
    return await session.fetch_tuples(query, parameters(agent, span))


async def mean_score(session: Session, agent: Agent, span: Span) -> float | None:
    [mean] = await session.fetch_values(f"SELECT avg(score) FROM {AGENT_SCORES}", parameters(agent, span))
    return None if mean is None else float(mean)


async def standings(session: Session, agent: Agent, span: Span, tag: str) -> dict[int, AgentStats]:
    """Return the statistics of every agent on the same chain that has scores with the tag."""
    query = f"""
        SELECT agent_id, avg(score) AS average_score, {_POSITIVE_RATIO} AS positive_ratio,
               avg(score) FILTER (WHERE feedback_index = 1) AS first_score,
               count(*) FILTER (WHERE feedback_index > 1) / count(*)::float8 AS repeat_share, count(*) AS scores
        FROM ratings WHERE chain_id = %(chain)s AND {IN_SPAN} AND {HAS_TAG} AND {IS_SCORE} GROUP BY agent_id
    """
    rows = await session.fetch_tuples(query, parameters(agent, span, tag=tag))
    return {int(agent_id): AgentStats(*figures) for agent_id, *figures in rows}
