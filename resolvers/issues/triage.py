"""Update issues. An issue changes at once, and its reports follow in chunks, as they do after a merge."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar
from uuid import UUID

from backchannel_client.redaction import redact
from db.core.database import Database
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project
from db.feedback.read import recheck_matches
from db.feedback.write import update_reports
from db.issues.observations import read_facts
from db.issues.read import get_issues, reports_to_merge
from db.issues.statuses import open_or_closed_with_issue
from db.issues.triage import PendingChange, change_issues, clear_pending_status, find_pending_changes
from db.issues.write import move_reports
from domain.access.keys import Scope
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import CHUNK_SIZE, SYSTEM, FeedbackUpdate
from domain.issues.models import Issue, IssueFields, IssueUpdate
from domain.jobs import Job
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks
from resolvers.issues.read import require_issue, require_issues
from resolvers.operation import Effect, operation
from resolvers.runtime.set_aside import process_batch, process_item

Fields = TypeVar("Fields", bound=IssueFields)


@operation(Scope.TRIAGE, Effect.UPDATES)
async def update_issue(ctx: Context, update: IssueUpdate) -> Issue:
    """Set an issue's status, title, fixing release, public note, assignee or links. What is left out is kept."""
    caller = ctx.require()
    update = with_redacted_texts(ctx, update)
    async with ctx.db.transaction() as session:
        log = await lock_project(session, caller.project_id)
        [issue] = await require_issues(session, caller.project_id, [update.id], "id")
        update.check_note(issue)
        await change_issues(session, caller.project_id, [issue], update, last_seq=log.last_seq, by=caller.key.name)
    await apply_pending_changes(ctx.db, caller.project_id, issue.id)
    return await require_issue(ctx, issue.id)


def with_redacted_texts(ctx: Context, update: Fields) -> Fields:
    if not ctx.services.policy.redact:
        return update
    texts = {name: redact(text) for name in ("title", "public_note") if (text := getattr(update, name))}
    links = {"links": tuple(map(redact, update.links))} if update.links else {}
    return update.model_copy(update={**texts, **links})


async def apply_pending_changes(db: Database, project_id: int, issue_id: UUID | None = None) -> None:
    """Apply pending statuses and merges to the reports. Several processes may do this at once."""
    async with db.session() as session:
        changes = await find_pending_changes(session, project_id, issue_id)
    for change in changes:
        await process_item(db, Job.ISSUE_CHANGE, project_id, change.id, partial(_apply_change, db, project_id, change))


async def _apply_change(db: Database, project_id: int, change: PendingChange) -> None:
    if change.passing_status:
        await _propagate_status(db, project_id, change)
    while change.merged_into:
        async with db.session() as session:
            ids = await reports_to_merge(session, project_id, change.id, CHUNK_SIZE)
            planned = await chunk_ids(session, project_id, ids)
        for chunk in planned:
            await process_batch(db, Job.MERGE, project_id, chunk, partial(_move_chunk, db, project_id, change.id))
        if len(ids) < CHUNK_SIZE:
            return


async def _propagate_status(db: Database, project_id: int, change: PendingChange) -> None:
    statuses = [
        status for status in (UNRESOLVED if change.passing_from is None else Status) if status != change.passing_status
    ]
    filter = FeedbackFilter.parse({"issue_id": str(change.id), "status": statuses})
    update = FeedbackUpdate.parse({"status": change.passing_status})
    is_replaced = False

    async def update_chunk(ids: Sequence[UUID]) -> None:
        nonlocal is_replaced
        async with db.transaction() as session:
            await lock_project(session, project_id)
            is_replaced = change not in await find_pending_changes(session, project_id, change.id)
            if not is_replaced:
                chosen = list(await recheck_matches(session, project_id, ids, filter))
                if change.passing_from is not None:
                    chosen = await open_or_closed_with_issue(session, project_id, chosen, change.passing_from)
                by = change.passing_by or SYSTEM
                await update_reports(session, project_id, chosen, update, by, change.status_change_id, with_issue=True)

    set_aside = []
    async for ids in matching_chunks(db, project_id, filter, change.passing_through or 0):
        set_aside += await process_batch(db, Job.STATUS_PROPAGATION, project_id, ids, update_chunk)
        if is_replaced:
            return
    # The change stays pending for as long as a report waits for its retry.
    if not set_aside:
        async with db.transaction() as session:
            await lock_project(session, project_id)
            await clear_pending_status(session, project_id, change)


async def _move_chunk(db: Database, project_id: int, merged_id: UUID, ids: Sequence[UUID]) -> None:
    """Move those of the reports that are still in the merged issue to its target."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        target = (await get_issues(session, project_id, [merged_id])).get(merged_id)
        reports = [report for report in await read_facts(session, project_id, ids) if report.issue_id == merged_id]
        if target and reports:
            await move_reports(session, project_id, reports, target.id)
