"""Scores one by one, for the analyses that run in Python."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from db.core.session import Session
from db.reputation.filters import AGENT_SCORES, IS_SCORE, OF_AGENT, parameters
from domain.reputation.analysis.explanations import Elsewhere
from domain.reputation.periods import Span
from domain.reputation.scores import Agent, Score

_ROWS_AT_ONCE = 2000
_OTHER_AGENTS = 200


async def _batches(session: Session, query: str, given: dict[str, Any]) -> AsyncIterator[list[Any]]:
    """Lets other requests run while a long result is decoded."""
    cursor = await session.run_sql(query, given)
    while rows := await cursor.fetchmany(_ROWS_AT_ONCE):
        yield rows
        await asyncio.sleep(0)


async def scores_in(session: Session, agent: Agent, span: Span) -> list[Score]:
    """Oldest first."""
    query = f"SELECT client, score, timestamp, tag1, tag2 FROM {AGENT_SCORES} ORDER BY timestamp, feedback_index"
    return [Score(*row) async for rows in _batches(session, query, parameters(agent, span)) for row in rows]


async def first_rated(session: Session, agent: Agent) -> dict[str, int]:
    """When each client first rated the agent, with a score or otherwise."""
    query = f"SELECT client, min(timestamp) FROM ratings WHERE {OF_AGENT} GROUP BY client"
    return {client: time async for rows in _batches(session, query, parameters(agent)) for client, time in rows}


async def elsewhere(session: Session, agent: Agent, client: str) -> list[Elsewhere]:
    """How the client scored the other agents that it rated last."""
    query = f"""
        SELECT given, (
            SELECT avg(score) FROM ratings
            WHERE chain_id = %(chain)s AND agent_id = rated.agent_id AND client <> %(client)s AND {IS_SCORE}
        ) FROM (
            SELECT agent_id, avg(score) AS given FROM ratings
            WHERE chain_id = %(chain)s AND client = %(client)s AND agent_id <> %(agent)s AND {IS_SCORE}
            GROUP BY agent_id ORDER BY max(timestamp) DESC, agent_id LIMIT {_OTHER_AGENTS}
        ) rated
    """
    cursor = await session.run_sql(query, parameters(agent, client=client))
    return [Elsewhere(*row) for row in await cursor.fetchall()]
