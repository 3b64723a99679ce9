"""Changing many reports at once."""

from collections.abc import AsyncIterator
from contextlib import nullcontext
from uuid import UUID

from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.history import count_other_notes
from db.feedback.read import recheck_matches
from db.feedback.write import update_reports
from db.issues.states import follow_changed_reports
from db.issues.undo import issues_reached, saving_states
from domain.access.keys import Scope
from domain.changes import BulkResult, ChangeSubject
from domain.common.identifiers import as_uuid
from domain.feedback.filters import EVERYTHING
from domain.feedback.triage import BulkUpdate
from resolvers.changes.bulk import Matches, last_seq_of, run_bulk_change
from resolvers.context import Context
from resolvers.feedback.triage import check_notes, matching_chunks, with_redacted_notes
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def bulk_update_feedback(ctx: Context, update: BulkUpdate) -> BulkResult:
    """Give many reports one status, one note or both. Choose them by ids or by a filter. It can be undone."""
    last_seq = await last_seq_of(ctx, update)
    return await run_bulk_change(ctx, update, _Reports(ctx, with_redacted_notes(ctx, update), last_seq))


class _Reports:
    subject = ChangeSubject.REPORTS

    def __init__(self, ctx: Context, update: BulkUpdate, last_seq: int) -> None:
        caller = ctx.require()
        self._db, self._project_id, self._by = ctx.db, caller.project_id, caller.name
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
        project_id, update = self._project_id, self._update
        issues = await issues_reached(session, project_id, ids, update.status) if update.status else ()
        async with saving_states(session, project_id, issues, change_id) if issues else nullcontext():
            changed = await update_reports(session, project_id, ids, update, self._by, change_id)
            await follow_changed_reports(session, project_id, changed)
        return len(changed)
