"""Listing and undoing bulk changes."""

from uuid import UUID

from db.changes import read_changes
from db.feedback.events import lock_project
from db.feedback.history import reports_to_restore
from db.feedback.write import restore_reports
from db.issues.statuses import follow_changed_reports
from domain.access.keys import Scope
from domain.changes import RecentChanges, UndoResult
from domain.common.errors import NotFound, public_error
from domain.common.identifiers import as_uuid
from domain.feedback.chunks import chunks
from resolvers.context import Context


async def recent_changes(ctx: Context) -> RecentChanges:
    """Return the changes that can be undone, including any whose answer was lost."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return RecentChanges(items=await read_changes(session, project_id))


async def undo_change(ctx: Context, change_id: str) -> UndoResult:
    """Restore every row that is still as the change left it. Repeating an interrupted undo restores the rest."""
    project_id = ctx.require(Scope.TRIAGE).project_id
    async with ctx.db.session() as session:
        found = await read_changes(session, project_id, as_uuid(change_id))
    if not found:
        raise NotFound("There is no change with this id. A change can be undone for 24 hours.", "id")
    [change], restored = found, 0
    after = UUID(int=0)
    try:
        while True:
            async with ctx.db.session() as session:
                sizes = await reports_to_restore(session, project_id, change.id, after)
            if not sizes:
                break
            for ids in chunks(sizes, sizes.__getitem__):
                caller = ctx.require(Scope.TRIAGE)
                async with ctx.db.transaction() as session:
                    await lock_project(session, project_id)
                    changed = await restore_reports(session, project_id, ids, change.id, caller.key.name)
                    await follow_changed_reports(session, project_id, changed)
                restored += len(changed)
            after = max(sizes)
    except Exception as cause:
        progress = f"It stopped after {restored:,} of the {change.subject}. Undo it again to restore the rest."
        raise public_error(cause).with_progress(progress, restored=restored) from None
    return UndoResult(restored=restored, skipped=max(0, change.changed - restored))
