"""Update, merge and split issues. An issue changes at once, and its reports follow in chunks."""

from collections.abc import Sequence
from functools import partial
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project
from db.feedback.read import recheck_matches
from db.feedback.write import update_reports
from db.issues import members, write
from db.issues.observations import ReportFacts, read_facts, read_observations
from db.issues.read import get_issues, reports_to_merge
from db.issues.write import PendingChange, find_pending_changes
from domain.access.keys import Scope
from domain.common.errors import InvalidInput, NotFound
from domain.common.identifiers import as_uuid, new_id
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import UNRESOLVED
from domain.feedback.redaction import redact
from domain.feedback.triage import CHUNK_SIZE, SYSTEM, FeedbackUpdate
from domain.issues.grouping.assignment import distinguishing_marks
from domain.issues.grouping.matching import Rule
from domain.issues.models import Issue, IssueMerge, IssueSplit, IssueUpdate
from domain.jobs import Job
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks
from resolvers.issues.grouping import safe_shape
from resolvers.issues.read import get_issue, no_such_issue
from resolvers.runtime.pacing import paced
from resolvers.runtime.set_aside import process_batch, process_item

# The most reports that are read from those that stay, to find what distinguishes the ones that are split off.
_STAYING_SAMPLE = 1000


async def update_issue(ctx: Context, update: IssueUpdate) -> Issue:
    caller = ctx.require(Scope.TRIAGE)
    if ctx.services.policy.redact:
        texts = {name: redact(text) for name in ("title", "public_note") if (text := getattr(update, name))}
        update = update.model_copy(update=texts)
    async with ctx.db.transaction() as session:
        log = await lock_project(session, caller.project_id)
        [issue] = await _require_issues(session, caller.project_id, [update.id], "id")
        await write.change_issue(session, caller.project_id, issue, update, last_seq=log.last_seq, by=caller.key.name)
    await apply_pending_changes(ctx.db, caller.project_id, issue.id)
    return await get_issue(ctx, issue.id)


async def merge_issues(ctx: Context, merge: IssueMerge) -> Issue:
    project_id = ctx.require(Scope.TRIAGE).project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [target] = await _require_issues(session, project_id, [merge.into], "into")
        merged = {issue.id for issue in await _require_issues(session, project_id, merge.ids, "ids")} - {target.id}
        await write.mark_merged(session, project_id, merged, target.id)
    await apply_pending_changes(ctx.db, project_id, target.id)
    return await get_issue(ctx, target.id)


async def split_issue(ctx: Context, split: IssueSplit) -> Issue:
    """Make a new issue of these reports, whichever issues they are in."""
    project_id = ctx.require(Scope.TRIAGE).project_id
    ids, issue_id = list({as_uuid(given) for given in split.feedback_ids}), new_id()
    async with ctx.db.transaction() as session:
        marks = await _find_marks(session, project_id, ids)
        log = await lock_project(session, project_id)
        reports = await _grouped_reports(session, project_id, ids)
        [first] = (await read_observations(session, project_id, [reports[0].id])).values()
        # The move's own events take the next numbers, so no other pattern can get one of them as its id.
        await members.split_patterns(session, project_id, ids, issue_id, marks, log.last_seq + 1)
        await members.record_manual_move(session, project_id, ids, Rule.SPLIT)
        await write.move_reports(session, project_id, reports, issue_id, first)
    return await get_issue(ctx, issue_id)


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
        await process_batch(db, Job.MERGE, project_id, ids, partial(_move_chunk, db, project_id, change.id))
        if len(ids) < CHUNK_SIZE:
            return


async def _propagate_status(db: Database, project_id: int, change: PendingChange) -> None:
    statuses = [status for status in UNRESOLVED if status != change.passing_status]
    filter = FeedbackFilter.parse({"issue_id": str(change.id), "status": statuses})
    update = FeedbackUpdate.parse({"status": change.passing_status})
    is_replaced = False

    async def update_chunk(ids: Sequence[UUID]) -> None:
        nonlocal is_replaced
        async with db.transaction() as session:
            await lock_project(session, project_id)
            is_replaced = change not in await find_pending_changes(session, project_id, change.id)
            if not is_replaced:
                chosen = await recheck_matches(session, project_id, ids, filter)
                await update_reports(session, project_id, list(chosen), update, change.passing_by or SYSTEM)

    set_aside = []
    async for ids in matching_chunks(db, project_id, filter, change.passing_through or 0):
        set_aside += await process_batch(db, Job.STATUS_PROPAGATION, project_id, ids, update_chunk)
        if is_replaced:
            return
    # The change stays pending for as long as a report waits for its retry.
    if not set_aside:
        async with db.transaction() as session:
            await lock_project(session, project_id)
            await write.clear_pending_status(session, project_id, change)


async def _move_chunk(db: Database, project_id: int, merged_id: UUID, ids: Sequence[UUID]) -> None:
    """Move those of the reports that are still in the merged issue to its target."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        target = (await get_issues(session, project_id, [merged_id])).get(merged_id)
        reports = [report for report in await read_facts(session, project_id, ids) if report.issue_id == merged_id]
        if target and reports:
            await members.record_manual_move(session, project_id, [report.id for report in reports], Rule.MERGED)
            await write.move_reports(session, project_id, reports, target.id)


async def _find_marks(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[int, frozenset[int]]:
    """For each pattern that the split divides, find the values that should route later reports to the new issue."""
    leaving = await members.group_by_pattern(session, project_id, ids)
    each = _STAYING_SAMPLE // max(len(leaving), 1)
    staying = await members.newest_members(session, project_id, leaving, each, other_than=ids)
    wanted = [id for pattern_id in staying for id in (*leaving[pattern_id], *staying[pattern_id])]
    reports = await read_observations(session, project_id, wanted)
    shapes = {id: safe_shape(id, report) async for id, report in paced(reports.items())}
    return {
        pattern_id: distinguishing_marks(
            *([shapes[id] for id in side if id in shapes] for side in (leaving[pattern_id], rest))
        )
        async for pattern_id, rest in paced(staying.items())
    }


async def _require_issues(session: Session, project_id: int, ids: Sequence[str], field: str) -> list[Issue]:
    wanted = set(map(as_uuid, ids))
    found = await get_issues(session, project_id, wanted)
    if len(found) < len(wanted):
        raise no_such_issue(field)
    return list(found.values())


async def _grouped_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> list[ReportFacts]:
    reports = await read_facts(session, project_id, ids)
    if len(reports) < len(ids):
        raise NotFound("One of feedback_ids is not the id of a report.", "feedback_ids")
    if any(report.issue_id is None for report in reports):
        raise InvalidInput("One of feedback_ids has not been grouped yet. Try again in a moment.", "feedback_ids")
    return reports
