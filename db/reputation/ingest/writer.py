"""Stores records, and takes them back, keeping everything that is derived from them right."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from db.core.connections import connect
from db.core.database import Database
from db.reputation.ingest import agents, scores, validations
from db.reputation.ingest.facts import Chain, Changes
from domain.reputation.ingest.models import AgentEvent, Rating, Record, Revocation, ValidationEvent

_WRITERS: dict[type[Record], Callable[[Chain, Any, bool], Awaitable[Changes]]] = {
    AgentEvent: agents.store_agent_events,
    Rating: scores.store_ratings,
    Revocation: scores.store_revocations,
    ValidationEvent: validations.store_validation_events,
}
_UNDOERS = (
    agents.undo_agent_events,
    scores.undo_ratings,
    scores.undo_revocations,
    validations.undo_validation_events,
)


@asynccontextmanager
async def locked(db: Database, chain_id: int) -> AsyncIterator[Chain]:
    """A transaction as the chain's only writer, which is what keeps the derived figures exact."""
    async with db.transaction(no_timeout=True) as session:
        chain = Chain(session, chain_id)
        await chain.run("SELECT pg_advisory_xact_lock(hashtextextended('chain data', %(chain)s))")
        yield chain


async def store(db: Database, chain_id: int, records: Sequence[Record]) -> int:
    """Store any mix of records in one transaction, and return how many were new or different."""
    async with locked(db, chain_id) as chain:
        return await write(chain, records, synced=False)


async def write(chain: Chain, records: Sequence[Record], *, synced: bool) -> int:
    changes = [
        await writer(chain, batch, synced)
        for kind, writer in _WRITERS.items()
        if (batch := [record for record in records if isinstance(record, kind)])
    ]
    if agent_ids := _agents_in(changes):
        await agents.touch(chain, agent_ids)
    return sum(change.count for change in changes)


async def undo(chain: Chain, block: int) -> int:
    """Take back what was synced from this block on, and return how many records that was."""
    changes = [await undoer(chain, block) for undoer in _UNDOERS]
    await agents.touch(chain, _agents_in(changes))
    await agents.forget_unmentioned(chain, _agents_in(changes))
    return sum(change.count for change in changes)


def _agents_in(changes: list[Changes]) -> set[int]:
    return {agent_id for change in changes for agent_id in change.agent_ids}


async def tidy(db: Database) -> None:
    """After a large load, do at once what autovacuum would do later: queries are several times faster for it."""
    # A pooled connection has time limits and may be in a transaction, neither of which suits VACUUM.
    async with await connect(db.url) as connection:
        await connection.execute("VACUUM (ANALYZE, SKIP_LOCKED) ratings, agents, validations, rating_tags")
