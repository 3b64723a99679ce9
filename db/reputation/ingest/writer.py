"""Stores and rolls back records, and updates the derived tables in the same transaction."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from db.core.connections import connect
from db.core.database import Database
from db.reputation.ingest import agents, scores, validations
from db.reputation.ingest.statements import ChainTransaction, Changes
from domain.reputation.ingest.models import (
    UNNAMED_FILE,
    AgentEvent,
    Rating,
    Record,
    Reinstatement,
    Revocation,
    ValidationEvent,
)

_WRITERS: dict[type[Record], Callable[[ChainTransaction, Any, bool], Awaitable[Changes]]] = {
    AgentEvent: agents.store_agent_events,
    Rating: scores.store_ratings,
    Reinstatement: scores.lift_revocations,
    Revocation: scores.store_revocations,
    ValidationEvent: validations.store_validation_events,
}
_DELETERS = {
    agents.EVENTS: agents.delete_agent_events,
    scores.RATINGS: scores.delete_ratings,
    scores.REVOCATIONS: scores.delete_revocations,
    validations.EVENTS: validations.delete_validation_events,
}


@asynccontextmanager
async def locked(db: Database, chain_id: int, file: str = UNNAMED_FILE) -> AsyncIterator[ChainTransaction]:
    """Open a transaction with the chain's advisory lock. A single writer keeps the derived counters exact."""
    async with db.transaction(no_timeout=True) as session:
        chain = ChainTransaction(session, chain_id, file)
        await chain.run("SELECT pg_advisory_xact_lock(hashtextextended('chain data', %(chain)s))")
        yield chain


async def store(db: Database, chain_id: int, records: Sequence[Record], file: str = UNNAMED_FILE) -> int:
    """Store any mix of records in one transaction, and return how many were new or different."""
    async with locked(db, chain_id, file) as chain:
        return await write(chain, records, synced=False)


async def write(chain: ChainTransaction, records: Sequence[Record], *, synced: bool) -> int:
    count = 0
    for kind, writer in _WRITERS.items():
        if batch := [record for record in records if isinstance(record, kind)]:
            changes = await writer(chain, batch, synced)
            if changes.agent_ids:
                await agents.bump_versions(chain, changes.agent_ids, history=kind is Revocation or not synced)
            count += changes.count
    return count


async def undo(chain: ChainTransaction, block: int) -> int:
    """Delete the records synced from this block on, and return their number."""
    return await _delete(chain, f"synced AND block_number >= {block:d}")


async def remove_file(db: Database, chain_id: int, file: str) -> int:
    """Delete the imported records that no other file holds, and return their number."""
    async with locked(db, chain_id, file) as chain:
        count = await _delete(chain, "NOT synced AND files = ARRAY[%(file)s::text]")
        for table in _DELETERS:
            await chain.run(
                f"""
                UPDATE {table.name} SET files = array_remove(files, %(file)s::text)
                WHERE chain_id = %(chain)s AND NOT synced AND %(file)s::text = ANY(files)
                """
            )
        return count


async def count_by_file(db: Database, chain_id: int) -> dict[str, int]:
    files = " UNION ALL ".join(
        f"SELECT unnest(files) AS file FROM {table.name} WHERE chain_id = %(chain)s AND NOT synced"
        for table in _DELETERS
    )
    async with db.transaction(no_timeout=True) as session:
        query = f"SELECT file, count(*) FROM ({files}) files GROUP BY file ORDER BY file"
        return dict(await session.fetch_tuples(query, {"chain": chain_id}))


async def _delete(chain: ChainTransaction, condition: str) -> int:
    changes = [await delete(chain, condition) for delete in _DELETERS.values()]
    await agents.bump_versions(chain, _agents_in(changes), history=True)
    await agents.delete_unreferenced(chain, _agents_in(changes))
    return sum(change.count for change in changes)


def _agents_in(changes: list[Changes]) -> set[int]:
    return {agent_id for change in changes for agent_id in change.agent_ids}


async def vacuum(db: Database) -> None:
    """Vacuum and analyse after a large load. Until autovacuum does so, queries are several times slower."""
    # VACUUM needs its own connection: a pooled one has time limits and may be in a transaction.
    async with await connect(db.url) as connection:
        await connection.execute("VACUUM (ANALYZE, SKIP_LOCKED) ratings, agents, validations, rating_tags")
