"""Sync's cursors and checkpoints. They are written in the same transaction as the records, so a restart is safe."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import Update, delete, func, literal, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.database import Database
from db.core.session import Session
from db.reputation.ingest import agents
from db.reputation.ingest.writer import locked, undo, write
from db.tables.reputation import AgentRow, SyncCheckpointRow, SyncCursorRow
from domain.reputation.ingest.models import Record
from domain.reputation.ingest.sync import Checkpoint, SyncPosition

_MAX_CHECKPOINTS = 256
_FIRST_BLOCK, _NEXT_BLOCK = col(SyncCursorRow.first_block), col(SyncCursorRow.next_block)
_CHECKPOINT_BLOCK = col(SyncCheckpointRow.block_number)


class SyncState:
    def __init__(self, db: Database, chain_id: int) -> None:
        self._db, self._chain_id = db, chain_id
        self._own_cursors = col(SyncCursorRow.chain_id) == chain_id
        self._own_checkpoints = col(SyncCheckpointRow.chain_id) == chain_id

    async def start(self, contracts: Collection[str], from_block: int) -> None:
        """Create the cursors. A `from_block` that was already read is ignored, so repeating a command resumes it."""
        start = {"first_block": from_block, "next_block": from_block}
        is_unread = ~literal(from_block).between(_FIRST_BLOCK, _NEXT_BLOCK)
        upsert = insert(SyncCursorRow).on_conflict_do_update(
            index_elements=["chain_id", "contract"], set_=start, where=is_unread
        )
        async with locked(self._db, self._chain_id) as chain:
            for contract in contracts:
                await chain.session.exec(upsert.values(chain_id=chain.id, contract=contract, **start))

    async def position(self) -> SyncPosition:
        async with self._db.session() as session:
            return await self._position(session)

    async def _position(self, session: Session) -> SyncPosition:
        cursors = await session.exec(select(SyncCursorRow.contract, _NEXT_BLOCK).where(self._own_cursors))
        checkpoints = select(_CHECKPOINT_BLOCK, SyncCheckpointRow.block_hash).where(self._own_checkpoints)
        newest_first = await session.exec(checkpoints.order_by(_CHECKPOINT_BLOCK.desc()))
        return SyncPosition(dict(cursors.all()), [Checkpoint(*row) for row in newest_first])

    async def advance(
        self, expected: SyncPosition, contracts: Collection[str], end: Checkpoint, records: Sequence[Record]
    ) -> int:
        """Store a block range and return how many records were new. Do nothing if another sync moved the position."""
        async with locked(self._db, self._chain_id) as chain:
            session = chain.session
            if await self._position(session) != expected:
                return 0
            cursors = update(SyncCursorRow).where(self._own_cursors, col(SyncCursorRow.contract).in_(contracts))
            await session.exec(cursors.values(next_block=end.block_number + 1))
            if surplus := expected.checkpoints[_MAX_CHECKPOINTS:]:
                too_old = surplus[0].block_number > _CHECKPOINT_BLOCK
                await session.exec(delete(SyncCheckpointRow).where(self._own_checkpoints, too_old))
            checkpoint = {"chain_id": chain.id, "block_number": end.block_number, "block_hash": end.block_hash}
            await session.exec(insert(SyncCheckpointRow).values(checkpoint).on_conflict_do_nothing())
            return await write(chain, records, synced=True)

    async def reopen(self, contracts: Collection[str], block: int) -> None:
        """Have the contracts read again from this block on. What is stored stays."""
        async with locked(self._db, self._chain_id) as chain:
            await chain.session.exec(self._move_back(block).where(col(SyncCursorRow.contract).in_(contracts)))

    async def rewind(self, block: int) -> int:
        """Delete everything synced from this block on, and return the number of records deleted."""
        async with locked(self._db, self._chain_id) as chain:
            await chain.session.exec(delete(SyncCheckpointRow).where(self._own_checkpoints, block <= _CHECKPOINT_BLOCK))
            await chain.session.exec(self._move_back(block))
            return await undo(chain, block)

    def _move_back(self, block: int) -> Update:
        cursors = update(SyncCursorRow).where(self._own_cursors, block < _NEXT_BLOCK)
        return cursors.values(next_block=func.greatest(block, _FIRST_BLOCK))

    async def agents_without_profile(self, after: int, limit: int) -> list[tuple[int, str]]:
        """Return the id and URI of agents whose metadata is remote and not yet fetched, in order of id."""
        agent_id, uri = col(AgentRow.agent_id), col(AgentRow.token_uri)
        statement = select(agent_id, uri).where(
            AgentRow.chain_id == self._chain_id,
            agent_id > Decimal(after),
            col(AgentRow.profile).is_(None),
            uri.regexp_match("^ *(https?|ipfs)://", flags="i"),
        )
        async with self._db.session() as session:
            return [(int(row[0]), str(row[1])) for row in await session.exec(statement.order_by(agent_id).limit(limit))]

    async def attach_profile(self, agent_id: int, token_uri: str, profile: dict[str, Any]) -> None:
        async with locked(self._db, self._chain_id) as chain:
            changes = await agents.attach_profile(chain, agent_id, token_uri, profile)
            await agents.bump_versions(chain, changes.agent_ids)
