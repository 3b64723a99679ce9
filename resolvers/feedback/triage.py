"""Changing and deleting reports."""

from collections.abc import AsyncIterator, Sequence
from uuid import UUID

from backchannel_client.redaction import redact
from db.core.database import Database
from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project, log_state
from db.feedback.read import Window, get_reports, read_matches, recheck_matches
from db.feedback.write import delete_reports, update_reports
from db.issues.observations import read_facts
from db.issues.write import remove_deleted_reports
from domain.access.keys import Caller, Scope
from domain.common.identifiers import as_uuid
from domain.feedback.chunks import chunks
from domain.feedback.events import Position
from domain.feedback.filters import EVERYTHING, FeedbackFilter
from domain.feedback.models import Feedback
from domain.feedback.triage import CHUNK_SIZE, BulkResult, BulkUpdate, FeedbackUpdate
from resolvers.context import Context
from resolvers.feedback.read import no_such_report


async def update_feedback(ctx: Context, feedback_id: str | UUID, update: FeedbackUpdate) -> Feedback:
    caller = ctx.require(Scope.TRIAGE)
    ids = [as_uuid(feedback_id)]
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        await _apply_update(ctx, session, caller, ids, update)
        found = await get_reports(session, caller.project_id, ids)
    if not found:
        raise no_such_report()
    return found[0]


async def bulk_update_feedback(ctx: Context, update: BulkUpdate) -> BulkResult:
    caller = ctx.require(Scope.TRIAGE)
    last_seq = await _last_seq(ctx, caller, update.up_to)
    note_size = len((update.resolution_notes or "").encode())
    updated = 0
    if update.filter is not None:
        async for ids in matching_chunks(ctx.db, caller.project_id, update.filter, last_seq, note_size):
            updated += (await _update_chunk(ctx, ids, update.filter, last_seq, update))[0]
        return BulkResult(updated=updated, not_found=[])

    given = {as_uuid(given_id): given_id for given_id in update.ids or ()}
    async with ctx.db.session() as session:
        planned = await chunk_ids(session, caller.project_id, list(given), note_size)
    found: set[UUID] = set()
    for ids in planned:
        count, matched = await _update_chunk(ctx, ids, EVERYTHING, last_seq, update)
        updated += count
        found |= matched
    return BulkResult(updated=updated, not_found=[given_id for id, given_id in given.items() if id not in found])


async def delete_feedback(ctx: Context, feedback_id: str | UUID) -> bool:
    """Return False if there was no such report."""
    return await remove_reports(ctx.db, ctx.require(Scope.ADMIN).project_id, [as_uuid(feedback_id)]) > 0


async def remove_reports(db: Database, project_id: int, ids: Sequence[UUID]) -> int:
    """Delete reports and update their issues, for an owner or for retention. Return how many existed."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        reports = await read_facts(session, project_id, ids)
        await delete_reports(session, project_id, ids)
        await remove_deleted_reports(session, project_id, reports)
    return len(reports)


async def matching_chunks(
    db: Database, project_id: int, filter: FeedbackFilter, last_seq: int, added_bytes: int = 0
) -> AsyncIterator[list[UUID]]:
    """Yield the ids of matching reports added up to event `last_seq`, oldest first, without locking the project.

    `added_bytes` is what the job will write to each report.
    """
    window = Window(limit=CHUNK_SIZE, last_seq=last_seq)
    while True:
        async with db.session() as session:
            matches = await read_matches(session, project_id, filter, window)
        for chunk in chunks(matches, lambda match: match.size + added_bytes):
            yield [match.id for match in chunk]
        if len(matches) < CHUNK_SIZE:
            return
        window = window._replace(after=matches[-1].key)


async def _last_seq(ctx: Context, caller: Caller, up_to: str | None) -> int:
    """Return the number of the last event whose report a bulk update may change."""
    position = Position.from_cursor(up_to, caller.project_id, "up_to") if up_to else None
    async with ctx.db.session() as session:
        state = await log_state(session, caller.project_id)
    if position is not None:
        state.check_same_history(position, "up_to")
    return (position or state.head).seq


async def _update_chunk(
    ctx: Context, ids: list[UUID], filter: FeedbackFilter, last_seq: int, update: FeedbackUpdate
) -> tuple[int, set[UUID]]:
    """Return the number of reports updated, and the ids of all that matched, including those after `last_seq`."""
    caller = ctx.require(Scope.TRIAGE)
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        seqs = await recheck_matches(session, caller.project_id, ids, filter)
        chosen = [feedback_id for feedback_id, seq in seqs.items() if seq <= last_seq]
        await _apply_update(ctx, session, caller, chosen, update)
    return len(chosen), set(seqs)


async def _apply_update(
    ctx: Context, session: Session, caller: Caller, ids: list[UUID], update: FeedbackUpdate
) -> None:
    if update.resolution_notes and ctx.services.policy.redact:
        update = update.model_copy(update={"resolution_notes": redact(update.resolution_notes)})
    await update_reports(session, caller.project_id, ids, update, caller.key.name)
