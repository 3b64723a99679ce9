"""Agents, ratings and validations, row by row."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from db.core.session import Row, Session
from db.reputation.filters import EXCLUSION, OF_AGENT, parameters
from domain.reputation.arguments import FeedbacksQuery, ListQuery, ValidationFilter, ValidationsQuery
from domain.reputation.ingest.models import exact_value
from domain.reputation.periods import Span
from domain.reputation.records import PASS_MARK, AgentProfile, AgentRating, AgentValidation
from domain.reputation.scores import Agent

_RATING = f"""
    chain_id, client AS client_address, feedback_index, score, value, value_decimals, {EXCLUSION} AS excluded_as,
    nullif(tag1, '') AS tag1, nullif(tag2, '') AS tag2, endpoint, file_uri, file_hash,
    nullif(block_number, 0) AS block_number, timestamp
"""
_IN_STATE = {
    ValidationFilter.ALL: "true",
    ValidationFilter.PENDING: "score IS NULL",
    ValidationFilter.VALIDATED: f"score >= {PASS_MARK}",
    ValidationFilter.REJECTED: f"score < {PASS_MARK}",
}


async def find_agents(session: Session, agent_id: int) -> list[Agent]:
    """The agents with this id, one for each chain that has it."""
    query = """
        SELECT chain_id, data_version,
               ARRAY(SELECT tag FROM rating_tags WHERE chain_id = agents.chain_id AND is_flag ORDER BY tag) AS flag_tags
        FROM agents WHERE agent_id = %s ORDER BY chain_id
    """
    return [Agent(agent_id=agent_id, **row) for row in await session.fetch_all(query, [Decimal(agent_id)])]


async def profile(session: Session, agent: Agent) -> AgentProfile | None:
    query = f"""
        SELECT owner, token_uri, nullif(registered_at, 0) AS registered_at, profile AS metadata
        FROM agents WHERE {OF_AGENT}
    """
    rows = await session.fetch_all(query, parameters(agent))
    return AgentProfile(agent_id=agent.agent_id, chain_id=agent.chain_id, **rows[0]) if rows else None


def _on_chains(agents: Sequence[Agent]) -> str:
    """A list, not an array, so that with one chain the index gives the order."""
    return f"agent_id = %(agent)s AND chain_id IN ({', '.join(f'{agent.chain_id:d}' for agent in agents)})"


def _paging(query: ListQuery) -> dict[str, Any]:
    return {"agent": Decimal(query.agent_id), "limit": query.limit, "offset": query.offset}


def _rating(row: Row) -> AgentRating:
    value, score = exact_value(int(row["value"]), row["value_decimals"]), None if row["excluded_as"] else row["score"]
    return AgentRating(**row | {"value": value, "score": score})


async def rating_page(
    session: Session, agents: Sequence[Agent], query: FeedbacksQuery
) -> tuple[list[AgentRating], int]:
    """The page, and the total. The index alone finds the page's span of time, so skipped rows are never fetched."""
    matching = f"ratings WHERE {_on_chains(agents)} AND NOT revoked AND timestamp >= %(since)s"
    page = f"""
        WITH span AS (
            SELECT min(timestamp) AS oldest, max(timestamp) AS newest
            FROM (SELECT timestamp FROM {matching} ORDER BY timestamp DESC OFFSET %(offset)s LIMIT %(limit)s) page
        )
        SELECT {_RATING} FROM {matching} AND timestamp BETWEEN (SELECT oldest FROM span) AND (SELECT newest FROM span)
        ORDER BY timestamp DESC, ratings.block_number DESC, log_index DESC, feedback_index DESC, client, chain_id
        OFFSET %(offset)s - (SELECT count(*) FROM {matching} AND timestamp > (SELECT newest FROM span)) LIMIT %(limit)s
    """
    given = _paging(query) | {"since": query.from_timestamp or 0}
    rows = await session.fetch_all(page, given)
    [counted] = await session.fetch_all(f"SELECT count(*) FROM {matching}", given)
    return [_rating(row) for row in rows], counted["count"]


async def ratings_at_index(
    session: Session, agent: Agent, index: int, client: str | None, limit: int
) -> list[AgentRating]:
    """Revoked ones too. The lowest come first, being the likeliest to be disputed."""
    query = f"""
        SELECT {_RATING} FROM ratings
        WHERE {OF_AGENT} AND feedback_index = %(index)s {"AND client = %(client)s" if client else ""}
        ORDER BY score, client LIMIT %(limit)s
    """
    given = parameters(agent, index=index, client=client, limit=limit)
    return [_rating(row) for row in await session.fetch_all(query, given)]


async def validation_page(
    session: Session, agents: Sequence[Agent], query: ValidationsQuery
) -> tuple[list[AgentValidation], int]:
    matching = f"validations WHERE {_on_chains(agents)} AND {_IN_STATE[query.status]}"
    page = f"""
        SELECT chain_id, contract, validator AS validator_address, request_hash, request_uri,
               (score >= {PASS_MARK})::int AS response, score, response_uri, response_hash, tag,
               nullif(coalesce(response_block, request_block), 0) AS block_number,
               nullif(coalesce(responded_at, requested_at), 0) AS timestamp, nullif(requested_at, 0) AS requested_at
        FROM {matching} ORDER BY timestamp DESC NULLS LAST, block_number DESC, chain_id, contract, request_hash
        OFFSET %(offset)s LIMIT %(limit)s
    """
    rows = await session.fetch_all(page, _paging(query))
    [counted] = await session.fetch_all(f"SELECT count(*) FROM {matching}", _paging(query))
    return [AgentValidation(**row) for row in rows], counted["count"]


async def validation_responses(session: Session, agent: Agent, span: Span) -> list[tuple[int, int]]:
    """The time and score of each validation that was last answered in the span."""
    query = f"""
        SELECT responded_at, score FROM validations
        WHERE {OF_AGENT} AND score IS NOT NULL AND responded_at >= %(start)s AND responded_at < %(end)s
    """
    return await (await session.run_sql(query, parameters(agent, span))).fetchall()
