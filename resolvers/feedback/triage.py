"""Changing and deleting reports."""

from collections.abc import AsyncIterator, Sequence
from typing import TypeVar
from uuid import UUID

from backchannel_client.redaction import redact
from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project
from db.feedback.read import get_reports, read_matches
from db.feedback.write import delete_reports, update_reports
from db.issues.observations import read_facts
from db.issues.states import follow_changed_reports
from db.issues.write import remove_deleted_reports
from domain.access.keys import Scope
from domain.common.identifiers import as_uuid
from domain.common.paging import Keyset
from domain.feedback.chunks import chunks
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Feedback, FeedbackId
from domain.feedback.triage import CHUNK_SIZE, FeedbackUpdate, SingleUpdate, check_expected_note
from resolvers.context import Context
from resolvers.feedback.read import no_such_report
from resolvers.operation import Effect, operation

Update = TypeVar("Update", bound=FeedbackUpdate)


@operation(Scope.TRIAGE, Effect.UPDATES)
async def update_feedback(ctx: Context, update: SingleUpdate) -> Feedback:
    """Set a report's status, its resolution notes, or both. What is left out is kept."""
    caller = ctx.require()
    ids, update = [as_uuid(update.id)], with_redacted_notes(ctx, update)
    async with ctx.db.transaction() as session:
        await lock_project(session, caller.project_id)
        await check_notes(session, caller.project_id, ids, update)
        changed = await update_reports(session, caller.project_id, ids, update, caller.name)
        await follow_changed_reports(session, caller.project_id, changed)
        found = await get_reports(session, caller.project_id, ids)
    if not found:
        raise no_such_report()
    return found[0]


def with_redacted_notes(ctx: Context, update: Update) -> Update:
    if notes := update.resolution_notes:
        notes = ctx.require().privacy.scrub(redact(notes) if ctx.services.policy.redact else notes)
        return update.model_copy(update={"resolution_notes": notes})
    return update


async def check_notes(session: Session, project_id: int, ids: Sequence[UUID], update: FeedbackUpdate) -> None:
    if "expected_notes" in update.model_fields_set:
        for report in await get_reports(session, project_id, ids):
            check_expected_note(update, "expected_notes", report.resolution_notes, update.resolution_notes)


@operation(Scope.ADMIN, Effect.DELETES, "deleted")
async def delete_feedback(ctx: Context, given: FeedbackId) -> bool:
    """Delete a report for good. The answer is false if there was no such report."""
    return await remove_reports(ctx.db, ctx.project_id, [as_uuid(given.id)]) > 0


async def remove_reports(db: Database, project_id: int, ids: Sequence[UUID]) -> int:
    """Delete reports and update their issues, for an owner or for retention. Return how many existed."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        return await remove_locked_reports(session, project_id, ids)


async def remove_locked_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> int:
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
    window = Keyset(CHUNK_SIZE)
    while True:
        async with db.session() as session:
            matches = await read_matches(session, project_id, filter, window, last_seq)
        for chunk in chunks(matches, lambda match: match.size + added_bytes):
            yield [match.id for match in chunk]
        if len(matches) < CHUNK_SIZE:
            return
        window = window._replace(after=matches[-1].key)
