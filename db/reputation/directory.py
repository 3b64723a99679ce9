"""The searchable list of all agents."""

import re
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Text, cast, func, literal, true
from sqlmodel import col, select

from db.core.session import Session
from db.tables.reputation import AgentRow, RatingRow
from domain.reputation.overview import AgentSearch, ListedAgent

_NAME = func.left(col(AgentRow.profile)["name"].as_string(), 200)
_NAME_AND_ID = re.compile(r"(?P<name>|.*?[ #])#?(?P<id>[0-9]+)")


def _over_ratings(aggregate: Any, agent: Any) -> Any:
    """Return a correlated subquery that aggregates the agent's unrevoked ratings."""
    of_agent = (RatingRow.chain_id == agent.chain_id, RatingRow.agent_id == agent.agent_id)
    return select(aggregate).where(*of_agent, ~col(RatingRow.revoked)).scalar_subquery()


async def any_agent(session: Session) -> bool:
    return await session.scalar(select(AgentRow.chain_id).limit(1)) is not None


def _matches(text: str) -> ColumnElement[bool]:
    """Match the id alone, or the agent as a list shows it: its name, or else "Agent", and then its id."""
    name, id = func.lower(_NAME), cast(AgentRow.agent_id, Text)
    in_name = func.strpos(name, func.lower(text)) > 0
    if not (found := _NAME_AND_ID.fullmatch(text)):
        return in_name
    words = found["name"].strip(" #")
    return in_name | (id == found["id"]) & (
        true() if words.lower() == "agent" else func.strpos(func.coalesce(name, ""), func.lower(words)) > 0
    )


async def search_agents(session: Session, request: AgentSearch) -> tuple[list[ListedAgent], int]:
    """Return a page of agents, the most recently rated first, and the total."""
    matches = _matches(request.search) if request.search else true()
    last_rated = _over_ratings(func.max(RatingRow.timestamp), AgentRow).label("last_rated")
    page = (
        select(col(AgentRow.chain_id), col(AgentRow.agent_id), _NAME.label("name"), last_rated)
        .where(matches)
        .order_by(last_rated.desc().nulls_last(), col(AgentRow.chain_id), col(AgentRow.agent_id))
        .offset(literal(request.offset, BigInteger))
        .limit(request.per_page)
        .subquery()
    )
    # Counting outside the subquery counts only the ratings of the agents on the page.
    columns: list[Any] = [*page.c, _over_ratings(func.count(), page.c).label("ratings")]
    rows = await session.exec(select(*columns))
    agents = [ListedAgent(**{**row, "agent_id": int(row["agent_id"])}) for row in rows.mappings()]
    return agents, (await session.exec(select(func.count()).select_from(AgentRow).where(matches))).one()
