"""Changing many reports at once."""

from collections.abc import AsyncIterator
from uuid import UUID

from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import log_state
from db.feedback.history import count_other_notes
from db.feedback.positions import check_history
from db.feedback.read import recheck_matches
from db.feedback.write import update_reports
from db.issues.statuses import follow_changed_reports
from domain.access.keys import Scope
from domain.changes import BulkResult, ChangeSubject
from domain.common.identifiers import as_uuid
from domain.feedback.events import Position
from domain.feedback.filters import EVERYTHING
from domain.feedback.triage import BulkUpdate
from resolvers.changes.bulk import Matches, run_bulk_change
from resolvers.context import Context
from resolvers.feedback.triage import check_notes, matching_chunks, with_redacted_notes


async def bulk_update_feedback(ctx: Context, update: BulkUpdate) -> BulkResult:
    project_id = ctx.require(Scope.TRIAGE).project_id
    position = Position.from_cursor(update.up_to, project_id, "up_to") if update.up_to else None
    async with ctx.db.session() as session:
        state = await log_state(session, project_id)
        if position is not None:
            await check_history(session, project_id, state, position, "up_to")
    reports = _Reports(ctx, with_redacted_notes(ctx, update), (position or state.head).seq)
    return await run_bulk_change(ctx, update, reports)


class _Reports:
    subject = ChangeSubject.REPORTS

    def __init__(self, ctx: Context, update: BulkUpdate, last_seq: int) -> None:
        caller = ctx.require(Scope.TRIAGE)
        self._db, self._project_id, self._by = ctx.db, caller.project_id, caller.key.name
        self._update, self._last_seq = update, last_seq
        self.found: set[UUID] = set()

    async def candidates(self) -> AsyncIterator[list[UUID]]:
        update = self._update
        note_size = len((update.resolution_notes or "").encode())
        if update.filter is not None:
            async for ids in matching_chunks(self._db, self._project_id, update.filter, self._last_seq, note_size):
                yield ids
            return
        given = list(dict.fromkeys(map(as_uuid, update.ids or ())))
        async with self._db.session() as session:
            planned = await chunk_ids(session, self._project_id, given, note_size)
        for ids in planned:
            yield ids

    async def match(self, session: Session, ids: list[UUID]) -> Matches:
        update = self._update
        seqs = await recheck_matches(session, self._project_id, ids, update.filter or EVERYTHING)
        if update.ids:
            self.found.update(seqs)
        chosen = [id for id, seq in seqs.items() if seq <= self._last_seq]
        await check_notes(session, self._project_id, chosen, update)
        if not update.sets_notes:
            return Matches(chosen, 0)
        return Matches(chosen, await count_other_notes(session, self._project_id, chosen, update.resolution_notes))

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        changed = await update_reports(session, self._project_id, ids, self._update, self._by, change_id)
        await follow_changed_reports(session, self._project_id, changed)
        return len(changed)
