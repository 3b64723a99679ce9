"""How far sync has read. Its place moves in the same transaction as the records, so a restart repeats nothing."""

from collections.abc import Collection, Sequence
from typing import Any

from db.core.database import Database
from db.reputation.ingest import agents
from db.reputation.ingest.facts import Chain
from db.reputation.ingest.writer import locked, undo, write
from domain.reputation.ingest.models import Record
from domain.reputation.ingest.sync import Checkpoint, SyncPlace

_KEPT_CHECKPOINTS = 256


class SyncState:
    def __init__(self, db: Database, chain_id: int) -> None:
        self._db, self._chain_id = db, chain_id

    async def _read(self, statement: str, **values: Any) -> list[Any]:
        async with self._db.session() as session:
            return await Chain(session, self._chain_id).run(statement, **values)

    async def start(self, contracts: Collection[str], from_block: int | None) -> None:
        """A `from_block` among the blocks that have been read changes nothing, so the same command resumes."""
        async with locked(self._db, self._chain_id) as chain:
            for contract in contracts:
                await chain.run(
                    """
                    INSERT INTO sync_cursors AS c (chain_id, contract, first_block, next_block)
                    VALUES (%(chain)s, %(contract)s, %(block)s, %(block)s)
                    ON CONFLICT (chain_id, contract) DO UPDATE SET first_block = %(block)s, next_block = %(block)s
                    WHERE %(given)s AND %(block)s NOT BETWEEN c.first_block AND c.next_block
                    """,
                    contract=contract,
                    block=from_block or 0,
                    given=from_block is not None,
                )

    async def place(self) -> SyncPlace:
        async with self._db.session() as session:
            return await _place(Chain(session, self._chain_id))

    async def advance(
        self, seen: SyncPlace, contracts: Collection[str], end: Checkpoint, records: Sequence[Record]
    ) -> int:
        """Store a range and return how many records were new. Does nothing if another sync has moved on from `seen`."""
        async with locked(self._db, self._chain_id) as chain:
            if await _place(chain) != seen:
                return 0
            await chain.run(
                """
                WITH moved AS (
                    UPDATE sync_cursors SET next_block = %(next)s
                    WHERE chain_id = %(chain)s AND %(contracts)s::jsonb ? contract
                ), pruned AS (
                    DELETE FROM sync_checkpoints WHERE chain_id = %(chain)s AND block_number < (
                        SELECT block_number FROM sync_checkpoints WHERE chain_id = %(chain)s
                        ORDER BY block_number DESC OFFSET %(kept)s LIMIT 1
                    )
                )
                INSERT INTO sync_checkpoints (chain_id, block_number, block_hash)
                VALUES (%(chain)s, %(block)s, %(hash)s) ON CONFLICT DO NOTHING
                """,
                contracts=list(contracts),
                block=end.block_number,
                next=end.block_number + 1,
                hash=end.block_hash,
                kept=_KEPT_CHECKPOINTS,
            )
            return await write(chain, records, synced=True)

    async def rewind(self, block: int) -> int:
        """Forget everything synced from this block on, and return how many records that was."""
        async with locked(self._db, self._chain_id) as chain:
            await chain.run(
                """
                WITH forgotten AS (
                    DELETE FROM sync_checkpoints WHERE chain_id = %(chain)s AND block_number >= %(block)s
                )
                UPDATE sync_cursors SET next_block = greatest(%(block)s, first_block)
                WHERE chain_id = %(chain)s AND next_block > %(block)s
                """,
                block=block,
            )
            return await undo(chain, block)

    async def unfetched(self, after: int, limit: int) -> list[tuple[int, str]]:
        """Agents whose metadata lies elsewhere and has not been fetched, by id."""
        rows = await self._read(
            """
            SELECT agent_id, token_uri FROM agents
            WHERE chain_id = %(chain)s AND agent_id > %(after)s::numeric AND profile IS NULL
                AND token_uri ~* '^ *(https?|ipfs)://'
            ORDER BY agent_id LIMIT %(limit)s
            """,
            after=after,
            limit=limit,
        )
        return [(int(agent_id), uri) for agent_id, uri in rows]

    async def attach_profile(self, agent_id: int, token_uri: str, profile: dict[str, Any]) -> None:
        async with locked(self._db, self._chain_id) as chain:
            changes = await agents.attach_profile(chain, agent_id, token_uri, profile)
            await agents.touch(chain, changes.agent_ids)


async def _place(chain: Chain) -> SyncPlace:
    cursors = await chain.run("SELECT contract, next_block FROM sync_cursors WHERE chain_id = %(chain)s")
    checkpoints = await chain.run(
        "SELECT block_number, block_hash FROM sync_checkpoints WHERE chain_id = %(chain)s ORDER BY block_number DESC"
    )
    return SyncPlace(dict(cursors), [Checkpoint(*row) for row in checkpoints])
