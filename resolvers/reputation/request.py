"""A tool call's arguments, resolved to the agent that they name."""

import time
from dataclasses import dataclass
from typing import Generic, TypeVar

from db.core.database import Database
from db.reputation.records import find_agents
from domain.common.errors import InsufficientData, InvalidAgentId, InvalidInput
from domain.reputation.arguments import AgentQuery, ListQuery
from domain.reputation.results import Answer
from domain.reputation.scores import Agent

Q = TypeVar("Q", bound=AgentQuery)
R = TypeVar("R", bound=Answer)


@dataclass(frozen=True, slots=True)
class ToolRequest(Generic[Q]):
    db: Database
    query: Q
    # There is more than one only for a list that covers all chains.
    agents: list[Agent]
    now: int

    @property
    def agent(self) -> Agent:
        return self.agents[0]

    def insufficient_data(self, what: str) -> InsufficientData:
        return InsufficientData(f"Agent {self.agent.agent_id} on chain {self.agent.chain_id} has no {what}.")


def unknown_agent(query: AgentQuery) -> InvalidAgentId:
    where = "any chain" if query.chain_id is None else f"chain {query.chain_id}"
    return InvalidAgentId(f"No agent {query.agent_id} is known on {where}.", "agentId")


async def resolve_request(db: Database, query: Q, default_chain: int | None) -> ToolRequest[Q]:
    async with db.session() as session:
        agents = [one for one in await find_agents(session, query.agent_id) if query.chain_id in (None, one.chain_id)]
    if not agents:
        raise unknown_agent(query)
    if len(agents) > 1 and not isinstance(query, ListQuery):
        chains = ", ".join(str(agent.chain_id) for agent in agents)
        if not (agents := [agent for agent in agents if agent.chain_id == default_chain]):
            raise InvalidInput(
                f"chainId is required, as these chains have an agent {query.agent_id}: {chains}.", "chainId"
            )
    return ToolRequest(db, query, agents, int(time.time()))
