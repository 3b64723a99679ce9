"""The list of all agents."""

from db.core.session import Session
from domain.reputation.overview import AgentSearch, ListedAgent

_NAME = "left(profile->>'name', 200)"
_ITS_RATINGS = "ratings WHERE (chain_id, agent_id) = (agents.chain_id, agents.agent_id) AND NOT revoked"
_FOUND = f"agent_id::text = %(search)s OR strpos(lower({_NAME}), lower(%(search)s)) > 0"


async def search_agents(session: Session, request: AgentSearch) -> tuple[list[ListedAgent], int]:
    """A page, with the last rated first, and the total."""
    matching = f"agents WHERE {_FOUND if request.search else 'true'}"
    query = f"""
        SELECT *, (SELECT count(*) FROM {_ITS_RATINGS}) AS ratings FROM (
            SELECT chain_id, agent_id, {_NAME} AS name, (SELECT max(timestamp) FROM {_ITS_RATINGS}) AS last_rated
            FROM {matching} ORDER BY last_rated DESC NULLS LAST, chain_id, agent_id OFFSET %(offset)s LIMIT %(limit)s
        ) agents
    """
    given = {"search": request.search, "offset": request.offset, "limit": request.per_page}
    rows = await session.fetch_all(query, given)
    [counted] = await session.fetch_all(f"SELECT count(*) FROM {matching}", given)
    return [ListedAgent(**row | {"agent_id": int(row["agent_id"])}) for row in rows], counted["count"]
