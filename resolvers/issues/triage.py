"""The owner's changes to issues. Each takes effect at once, and then reaches the reports a chunk at a time."""

from collections.abc import Sequence
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.feedback.events import lock_project
from db.feedback.read import still_matching
from db.feedback.write import update_reports
from db.issues import members
from db.issues import write as issue_writes
from db.issues.backlog import prefer_indexes
from db.issues.observations import Facts, read_facts, read_observations
from db.issues.read import get_issues, oldest_report_ids
from db.issues.write import Unsettled, find_unsettled
from domain.access.keys import Scope
from domain.common.errors import InvalidInput, NotFound
from domain.common.identifiers import as_uuid, new_id
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import UNRESOLVED
from domain.feedback.redaction import redact
from domain.feedback.triage import CHUNK_SIZE, SYSTEM, FeedbackUpdate
from domain.issues.grouping.assignment import telling_marks
from domain.issues.grouping.matching import Rule
from domain.issues.models import Issue, IssueMerge, IssueSplit, IssueUpdate
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks
from resolvers.issues.grouping import safe_shape
from resolvers.issues.read import get_issue, no_such_issue
from resolvers.runtime.pacing import paced

# How many of the reports that stay are read, in all, to learn what sets the split ones apart.
_STAYING_SAMPLE = 1000


async def update_issue(ctx: Context, update: IssueUpdate) -> Issue:
    caller = ctx.require(Scope.TRIAGE)
    if ctx.services.policy.redact:
        texts = {name: redact(text) for name in ("title", "public_note") if (text := getattr(update, name))}
        update = update.model_copy(update=texts)
    async with ctx.db.transaction() as session:
        log = await lock_project(session, caller.project_id)
        [issue] = await _existing(session, caller.project_id, [update.id], "id")
        await issue_writes.change_issue(
            session, caller.project_id, issue, update, last_seq=log.last_seq, by=caller.key.name
        )
    await settle(ctx.db, caller.project_id, issue.id)
    return await get_issue(ctx, issue.id)


async def merge_issues(ctx: Context, merge: IssueMerge) -> Issue:
    project_id = ctx.require(Scope.TRIAGE).project_id
    async with ctx.db.transaction() as session:
        await lock_project(session, project_id)
        [survivor] = await _existing(session, project_id, [merge.into], "into")
        merged = {issue.id for issue in await _existing(session, project_id, merge.ids, "ids")} - {survivor.id}
        await issue_writes.merge_away(session, project_id, list(merged), survivor.id)
    await settle(ctx.db, project_id, survivor.id)
    return await get_issue(ctx, survivor.id)


async def split_issue(ctx: Context, split: IssueSplit) -> Issue:
    """Makes a new issue of these reports, whichever issues they are in."""
    project_id = ctx.require(Scope.TRIAGE).project_id
    ids, issue_id = list({as_uuid(given) for given in split.feedback_ids}), new_id()
    async with ctx.db.transaction() as session:
        await prefer_indexes(session)
        marks = await _learn_marks(session, project_id, ids)
        log = await lock_project(session, project_id)
        reports = await _grouped_reports(session, project_id, ids)
        [founder] = (await read_observations(session, project_id, [reports[0].id])).values()
        # The events of this move take the next numbers, so no report can begin a pattern under one of them.
        await members.split_patterns(session, project_id, ids, issue_id, marks, log.last_seq + 1)
        await members.credit_owner(session, project_id, ids, Rule.SPLIT)
        await issue_writes.move_reports(session, project_id, reports, issue_id, founder)
    return await get_issue(ctx, issue_id)


async def settle(db: Database, project_id: int, issue_id: UUID | None = None) -> None:
    """Brings reports into line with their issues. Several processes may do so at once."""
    async with db.session() as session:
        unsettled = await find_unsettled(session, project_id, issue_id)
    for issue in unsettled:
        if issue.passing_status:
            await _pass_on_status(db, project_id, issue)
        if issue.merged_into:
            while await _move_chunk(db, project_id, issue.id):
                pass


async def _pass_on_status(db: Database, project_id: int, issue: Unsettled) -> None:
    to_change = [status for status in UNRESOLVED if status != issue.passing_status]
    waiting = FeedbackFilter.parse({"issue_id": str(issue.id), "status": to_change})
    update = FeedbackUpdate.parse({"status": issue.passing_status})
    async for ids in matching_chunks(db, project_id, waiting, issue.passing_through or 0):
        async with db.transaction() as session:
            await lock_project(session, project_id)
            if issue not in await find_unsettled(session, project_id, issue.id):
                return  # A later change has taken over.
            chosen = await still_matching(session, project_id, ids, waiting)
            await update_reports(session, project_id, list(chosen), update, issue.passing_by or SYSTEM)
    async with db.transaction() as session:
        await lock_project(session, project_id)
        await issue_writes.finish_passing(session, project_id, issue)


async def _move_chunk(db: Database, project_id: int, merged_id: UUID) -> bool:
    """True when there may be more."""
    async with db.transaction() as session:
        await prefer_indexes(session)
        await lock_project(session, project_id)
        survivor = (await get_issues(session, project_id, [merged_id])).get(merged_id)
        ids = await oldest_report_ids(session, project_id, merged_id, CHUNK_SIZE)
        if survivor is None or not ids:
            return False
        await members.credit_owner(session, project_id, ids, Rule.MERGED)
        reports = await read_facts(session, project_id, ids)
        await issue_writes.move_reports(session, project_id, reports, survivor.id)
    return len(ids) == CHUNK_SIZE


async def _learn_marks(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[int, frozenset[int]]:
    """For each pattern that the split cuts through, what should send later reports after the ones that leave."""
    leaving = await members.by_pattern(session, project_id, ids)
    each = _STAYING_SAMPLE // max(len(leaving), 1)
    staying = await members.newest_members(session, project_id, leaving, each, other_than=ids)
    wanted = [id for pattern_id in staying for id in (*leaving[pattern_id], *staying[pattern_id])]
    reports = await read_observations(session, project_id, wanted)
    shapes = {id: safe_shape(id, report) async for id, report in paced(reports.items())}
    return {
        pattern_id: telling_marks(
            *([shapes[id] for id in side if id in shapes] for side in (leaving[pattern_id], rest))
        )
        async for pattern_id, rest in paced(staying.items())
    }


async def _existing(session: Session, project_id: int, ids: Sequence[str], field: str) -> list[Issue]:
    wanted = set(map(as_uuid, ids))
    found = await get_issues(session, project_id, wanted)
    if len(found) < len(wanted):
        raise no_such_issue(field)
    return list(found.values())


async def _grouped_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> list[Facts]:
    reports = await read_facts(session, project_id, ids)
    if len(reports) < len(ids):
        raise NotFound("One of feedback_ids is not the id of a report.", "feedback_ids")
    if any(report.issue_id is None for report in reports):
        raise InvalidInput("One of feedback_ids has not been grouped yet. Try again in a moment.", "feedback_ids")
    return reports
