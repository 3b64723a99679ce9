"""Changing or deleting many reports at once."""

from collections.abc import AsyncIterator
from contextlib import nullcontext
from uuid import UUID

from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.history import count_other_notes, read_statuses
from db.feedback.read import recheck_matches
from db.feedback.write import update_reports
from db.issues.states import follow_changed_reports
from db.issues.undo import issues_reached, saving_states
from domain.access.keys import Scope
from domain.changes import BulkResult, ChangeSubject, Edit
from domain.common.identifiers import as_uuid
from domain.feedback.filters import EVERYTHING
from domain.feedback.triage import BulkDeletion, BulkUpdate, DeletionResult
from resolvers.changes.bulk import Matches, last_seq_of, run_bulk_change, split_conflicts
from resolvers.context import Context
from resolvers.feedback.triage import check_notes, matching_chunks, remove_locked_reports, with_redacted_notes
from resolvers.operation import Effect, operation


@operation(Scope.TRIAGE, Effect.UPDATES)
async def bulk_update_feedback(ctx: Context, update: BulkUpdate) -> BulkResult:
    """Give many reports one status, one note or both. Choose them by ids or by a filter. It can be undone."""
    last_seq = await last_seq_of(ctx, update)
    return await run_bulk_change(ctx, update, _Reports(ctx, with_redacted_notes(ctx, update), last_seq))


@operation(Scope.ADMIN, Effect.DELETES)
async def bulk_delete_feedback(ctx: Context, deletion: BulkDeletion) -> DeletionResult:
    """Delete many reports for good. Choose them by ids or by a filter. It cannot be undone."""
    result = await run_bulk_change(ctx, deletion, _Deletion(ctx, deletion, await last_seq_of(ctx, deletion)))
    return DeletionResult(deleted=result.updated, not_found=result.not_found)


class _Selection:
    subject = ChangeSubject.REPORTS

    def __init__(self, ctx: Context, selection: BulkUpdate | BulkDeletion, last_seq: int, added_bytes: int = 0) -> None:
        self._db, self._project_id = ctx.db, ctx.project_id
        self._selection, self._last_seq, self._added_bytes = selection, last_seq, added_bytes
        self.found: set[UUID] = set()

    async def candidates(self) -> AsyncIterator[list[UUID]]:
        if (filter := self._selection.filter) is not None:
            async for ids in matching_chunks(self._db, self._project_id, filter, self._last_seq, self._added_bytes):
                yield ids
            return
        given = list(dict.fromkeys(map(as_uuid, self._selection.ids or ())))
        async with self._db.session() as session:
            planned = await chunk_ids(session, self._project_id, given, self._added_bytes)
        for ids in planned:
            yield ids

    async def match(self, session: Session, ids: list[UUID]) -> Matches:
        seqs = await recheck_matches(session, self._project_id, ids, self._selection.filter or EVERYTHING)
        if self._selection.ids:
            self.found.update(seqs)
        return Matches([id for id, seq in seqs.items() if seq <= self._last_seq], 0)


class _Deletion(_Selection):
    edit: Edit | None = None

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        return await remove_locked_reports(session, self._project_id, ids)


class _Reports(_Selection):
    def __init__(self, ctx: Context, update: BulkUpdate, last_seq: int) -> None:
        super().__init__(ctx, update, last_seq, len((update.resolution_notes or "").encode()))
        self._update, self._by = update, ctx.require().name
        self.edit: Edit | None = update.as_edit()

    async def match(self, session: Session, ids: list[UUID]) -> Matches:
        update, matches = self._update, await super().match(session, ids)
        if expected := update.expected_by_id():
            stored = await read_statuses(session, self._project_id, matches.ids)
            matches = split_conflicts(stored, expected, update.status)
        await check_notes(session, self._project_id, matches.ids, update)
        if not update.sets_notes:
            return matches
        replaced = await count_other_notes(session, self._project_id, matches.ids, update.resolution_notes)
        return matches._replace(notes_replaced=replaced)

    async def apply(self, session: Session, ids: list[UUID], change_id: UUID) -> int:
        project_id, update = self._project_id, self._update
        issues = await issues_reached(session, project_id, ids, update.status) if update.status else ()
        async with saving_states(session, project_id, issues, change_id) if issues else nullcontext():
            changed = await update_reports(session, project_id, ids, update, self._by, change_id)
            await follow_changed_reports(session, project_id, changed)
        return len(changed)
