"""Listing and undoing bulk changes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID

from db.changes import mark_undone, read_changes
from db.core.session import Session
from db.feedback.events import lock_project
from db.feedback.history import altered_reports
from db.feedback.write import restore_reports
from db.issues.undo import follow_undo, restore_issues, saved_issues
from domain.access.keys import Caller, Scope
from domain.changes import Change, ChangeId, ChangeSubject, UndoResult
from domain.common.errors import NotFound, public_error
from domain.common.identifiers import as_uuid
from domain.feedback.chunks import chunks
from domain.issues.bulk import issue_chunks
from resolvers.context import Context
from resolvers.issues.propagation import apply_pending_changes
from resolvers.operation import Effect, operation


@operation(Scope.READ)
async def list_changes(ctx: Context) -> list[Change]:
    """List the bulk changes of the last 24 hours, newest first, including any whose answer was lost."""
    async with ctx.db.session() as session:
        return await read_changes(session, ctx.project_id)


@operation(Scope.TRIAGE, Effect.UPDATES)
async def undo_change(ctx: Context, given: ChangeId) -> UndoResult:
    """Undo a bulk change of the last 24 hours. Reports and issues that have been changed since are skipped."""
    async with ctx.db.session() as session:
        found = await read_changes(session, ctx.project_id, as_uuid(given.id))
    if not found:
        raise NotFound("There is no change with this id. A change can be undone for 24 hours.", "id")
    [change], restored = found, 0
    restore = _restore_issues if change.subject is ChangeSubject.ISSUES else _restore_reports
    try:
        async for count in restore(ctx, change.id):
            restored += count
        if restored:
            async with ctx.db.session() as session:
                await mark_undone(session, ctx.project_id, change.id)
    except Exception as cause:
        progress = f"It stopped after {restored:,} of the {change.subject}. Undo it again to restore the rest."
        raise public_error(cause).with_progress(progress, restored=restored) from None
    return UndoResult(restored=restored, skipped=max(0, change.changed - restored))


async def _restore_reports(ctx: Context, change_id: UUID) -> AsyncIterator[int]:
    """Yield each chunk's count once it is committed."""
    async for ids in _chunks_of_reports(ctx, change_id):
        async with _locked(ctx) as (session, caller):
            restored = await restore_reports(session, caller.project_id, ids, change_id, caller.name)
            await follow_undo(session, caller.project_id, restored, change_id, caller.name)
        yield len(restored)


async def _restore_issues(ctx: Context, change_id: UUID) -> AsyncIterator[int]:
    async with ctx.db.session() as session:
        saved = await saved_issues(session, ctx.project_id, change_id)
    for ids in issue_chunks(saved):
        async with _locked(ctx) as (session, caller):
            count = await restore_issues(session, caller.project_id, ids, change_id, caller.name)
        yield count
    await apply_pending_changes(ctx.db, ctx.project_id, *saved)


async def _chunks_of_reports(ctx: Context, change_id: UUID) -> AsyncIterator[list[UUID]]:
    after = UUID(int=0)
    while True:
        async with ctx.db.session() as session:
            page = await altered_reports(session, ctx.require().project_id, change_id, after)
        if not page:
            return
        for chunk in chunks(page, lambda report: report.size):
            yield [report.id for report in chunk]
        after = page[-1].id


@asynccontextmanager
async def _locked(ctx: Context) -> AsyncIterator[tuple[Session, Caller]]:
    """Open the transaction of one chunk. The key may have been revoked since the last."""
    caller = ctx.require(Scope.TRIAGE)
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        yield session, caller
