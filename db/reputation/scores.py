"""Bulk reads for the analyses that run in Python. They bypass the ORM, as one agent can have 100,000 scores."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from db.core.session import Session
from db.reputation.filters import AGENT_SCORES, IS_SCORE, OF_AGENT, parameters
from domain.reputation.analysis.explanations import OtherAgentScore
from domain.reputation.periods import Span
from domain.reputation.scores import Agent, Score

_BATCH_SIZE = 2000
_MAX_OTHER_AGENTS = 200


async def _batches(session: Session, query: str, values: dict[str, Any]) -> AsyncIterator[list[Any]]:
    """Yield rows in batches, so that other requests can run while a long result is decoded."""
    cursor = await session.run_sql(query, values)
    while rows := await cursor.fetchmany(_BATCH_SIZE):
        yield rows
        await asyncio.sleep(0)


async def scores_in(session: Session, agent: Agent, span: Span) -> list[Score]:
    query = f"SELECT client, score, timestamp, tag1, tag2 FROM {AGENT_SCORES} ORDER BY timestamp, feedback_index"
    return [Score(*row) async for rows in _batches(session, query, parameters(agent, span)) for row in rows]


async def first_rated(session: Session, agent: Agent) -> dict[str, int]:
    """Return the time of each client's first rating of the agent, whether or not it was a score."""
    query = f"SELECT client, min(timestamp) FROM ratings WHERE {OF_AGENT} GROUP BY client"
    return {client: time async for rows in _batches(session, query, parameters(agent)) for client, time in rows}


async def other_agent_scores(session: Session, agent: Agent, client: str) -> list[OtherAgentScore]:
    """Return the client's mean score for each of the other agents that it rated most recently."""
    query = f"""
        SELECT given, (
            SELECT avg(score) FROM ratings
            WHERE chain_id = %(chain)s AND agent_id = rated.agent_id AND client <> %(client)s AND {IS_SCORE}
        ) FROM (
            SELECT agent_id, avg(score) AS given FROM ratings
            WHERE chain_id = %(chain)s AND client = %(client)s AND agent_id <> %(agent)s AND {IS_SCORE}
            GROUP BY agent_id ORDER BY max(timestamp) DESC, agent_id LIMIT {_MAX_OTHER_AGENTS}
        ) rated
    """
    return [OtherAgentScore(*row) for row in await session.fetch_tuples(query, parameters(agent, client=client))]
