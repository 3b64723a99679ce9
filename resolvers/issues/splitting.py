"""Split reports off into an issue of their own, in chunks."""

from collections import Counter
from collections.abc import Sequence
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project, log_state
from db.issues import members, merges
from db.issues.activity import record_changes
from db.issues.observations import ReportFacts, read_facts, read_observations
from db.issues.read import get_issues
from db.issues.suggestions import reject_merges
from db.issues.write import split_reports
from domain.access.keys import Caller, Scope
from domain.changes import MAX_BULK_IDS
from domain.common.errors import InvalidInput, NotFound, TooLarge
from domain.common.identifiers import as_uuid, new_id
from domain.feedback.filters import FeedbackFilter
from domain.feedback.triage import CHUNK_SIZE
from domain.issues.activity import ActivityKind, IssueChange
from domain.issues.grouping.assignment import distinguishing_values
from domain.issues.grouping.matching import Rule
from domain.issues.merging import MAX_SPLIT_REPORTS, IssueSplit
from domain.issues.models import Issue
from domain.issues.unmerging import covered_issues
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks
from resolvers.issues.grouping.read import safe_fingerprint
from resolvers.issues.merging import begin_merge, begin_unmerge
from resolvers.issues.propagation import finish_pending_changes
from resolvers.issues.read import require_issue
from resolvers.operation import Effect, operation
from resolvers.runtime.pacing import paced

# The most reports that are read from those that stay, to find what distinguishes the ones that are split off.
_STAYING_SAMPLE = 1000


@operation(Scope.TRIAGE, Effect.UPDATES)
async def split_issue(ctx: Context, split: IssueSplit) -> Issue:
    """Move reports, and later ones like them, to a new issue. Choose them by ids or by a filter.

    An issue that gives all its reports is kept, and takes the new one's place.
    """
    caller = ctx.require()
    project_id, by = caller.project_id, caller.name
    # Which issues give all their reports can be told only once every report is in its place.
    await finish_pending_changes(ctx.db, project_id)
    if split.filter is not None:
        issue_of = await _find_matching(ctx.db, project_id, split.filter)
    else:
        issue_of = await _find_listed(ctx.db, project_id, split.feedback_ids or ())
    if await _unmerge_whole_issues(ctx.db, project_id, issue_of, by):
        issue_of = await _read_issues(ctx.db, project_id, list(issue_of))
    issue_id = await _merge_whole_issues(ctx.db, project_id, Counter(issue_of.values()), by) or new_id()
    ids = list(issue_of)
    parts: dict[int, int] = {}
    # Each issue that gives reports gets one entry of activity, however many chunks take from it.
    recorded: set[UUID] = set()
    # Each chunk overwrites the split values of the one before, which were computed against reports that had yet to
    # move. The last chunk is made a full one, because a few reports could share a value by chance.
    for end in reversed(range(len(ids), 0, -CHUNK_SIZE)):
        leaving = ids[max(end - CHUNK_SIZE, 0) : end]
        async with ctx.db.session() as session:
            split_values = await _find_split_values(session, project_id, leaving)
            planned = await chunk_ids(session, project_id, leaving)
        for chunk in planned:
            parts |= await _split_chunk(ctx.db, caller, chunk, issue_id, split_values, parts, recorded)
            recorded.update(issue_of[id] for id in chunk)
    return await require_issue(ctx, issue_id)


async def _find_listed(db: Database, project_id: int, given: Sequence[str]) -> dict[UUID, UUID]:
    """Map each report to its issue, oldest first."""
    ids = list(set(map(as_uuid, given)))
    async with db.session() as session:
        reports = await read_facts(session, project_id, ids)
    if len(reports) < len(ids):
        raise NotFound("One of feedback_ids is not the id of a report.", "feedback_ids")
    if len(issue_of := _issues_of(reports)) < len(ids):
        raise InvalidInput("One of feedback_ids has not been grouped yet. Try again in a moment.", "feedback_ids")
    return issue_of


async def _find_matching(db: Database, project_id: int, filter: FeedbackFilter) -> dict[UUID, UUID]:
    """Map each grouped report that matches to its issue, oldest first."""
    async with db.session() as session:
        log = await log_state(session, project_id)
    issue_of: dict[UUID, UUID] = {}
    async for ids in matching_chunks(db, project_id, filter, log.last_seq):
        async with db.session() as session:
            issue_of |= _issues_of(await read_facts(session, project_id, ids))
        if len(issue_of) > MAX_SPLIT_REPORTS:
            raise TooLarge(f"filter may match {MAX_SPLIT_REPORTS:,} reports at most.", "filter")
    if not issue_of:
        raise InvalidInput("filter matches no report that has been grouped.", "filter")
    if len(set(issue_of.values())) > MAX_BULK_IDS:
        raise TooLarge(f"filter may match the reports of {MAX_BULK_IDS:,} issues at most.", "filter")
    return issue_of


def _issues_of(reports: Sequence[ReportFacts]) -> dict[UUID, UUID]:
    return {report.id: report.issue_id for report in reports if report.issue_id}


async def _read_issues(db: Database, project_id: int, ids: Sequence[UUID]) -> dict[UUID, UUID]:
    issue_of: dict[UUID, UUID] = {}
    for start in range(0, len(ids), CHUNK_SIZE):
        async with db.session() as session:
            issue_of |= _issues_of(await read_facts(session, project_id, ids[start : start + CHUNK_SIZE]))
    return issue_of


async def _unmerge_whole_issues(db: Database, project_id: int, issue_of: dict[UUID, UUID], by: str) -> bool:
    """Bring back the merged issues that give all their reports, so that their ids go on leading to those reports."""
    taken, has_unmerged = Counter(issue_of.values()), False
    async with db.session() as session:
        divided = [
            id for id, issue in (await get_issues(session, project_id, taken)).items() if taken[id] < issue.count
        ]
        coverage = await merges.read_coverage(session, project_id, divided, list(issue_of))
    for survivor_id in {survivor_id for _, survivor_id, is_whole in coverage if is_whole}:
        async with db.transaction() as session:
            await lock_project(session, project_id)
            history = await merges.read_merges(session, project_id, survivor_id)
            if ids := covered_issues(history, {id: is_whole for id, _, is_whole in coverage}):
                await begin_unmerge(session, project_id, ids, survivor_id, history, by)
                await reject_merges(session, project_id, survivor_id, ids)
                has_unmerged = True
        await finish_pending_changes(db, project_id, ids)
    return has_unmerged


async def _merge_whole_issues(db: Database, project_id: int, taken: Counter[UUID], by: str) -> UUID | None:
    """Merge the issues that give all their reports into the largest of them, and return its id."""
    async with db.transaction() as session:
        await lock_project(session, project_id)
        whole = [
            issue for issue in (await get_issues(session, project_id, taken)).values() if taken[issue.id] >= issue.count
        ]
        if not whole:
            return None
        largest = max(whole, key=lambda issue: (issue.count, -issue.number))
        await begin_merge(session, project_id, whole, largest, by)
    await finish_pending_changes(db, project_id, [largest.id])
    return largest.id


async def _split_chunk(
    db: Database,
    caller: Caller,
    ids: Sequence[UUID],
    issue_id: UUID,
    split_values: dict[int, frozenset[int]],
    parts: dict[int, int],
    recorded: set[UUID],
) -> dict[int, int]:
    project_id = caller.project_id
    async with db.transaction() as session:
        log = await lock_project(session, project_id)
        # The owner may have merged the issue away since the last chunk.
        existing = (await get_issues(session, project_id, [issue_id])).get(issue_id)
        into = existing.id if existing else issue_id
        reports = [
            report for report in await read_facts(session, project_id, ids) if report.issue_id not in (None, into)
        ]
        if not reports:
            return {}
        moving = [report.id for report in reports]
        first = None if existing else (await read_observations(session, project_id, moving[:1]))[moving[0]]
        # The move's own events take the next numbers, so no other pattern can get one of them as its id.
        parts = await members.split_patterns(session, project_id, moving, into, split_values, log.last_seq + 1, parts)
        await members.record_manual_move(session, project_id, moving, Rule.SPLIT)
        await split_reports(session, project_id, reports, into, first)
        left = await get_issues(session, project_id, set(_issues_of(reports).values()))
        await reject_merges(session, project_id, into, left.keys() - {into})
        if sources := left.keys() - recorded - {into}:
            changes = [IssueChange(id, activity=[(ActivityKind.SPLIT_INTO, str(into))]) for id in sources]
            changes.append(IssueChange(into, activity=[(ActivityKind.SPLIT_FROM, str(id)) for id in sources]))
            await record_changes(session, project_id, changes, caller.name)
    return parts


async def _find_split_values(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[int, frozenset[int]]:
    """For each pattern that the split divides, find the values that should route later reports to the new issue."""
    leaving = await members.group_by_pattern(session, project_id, ids)
    each = _STAYING_SAMPLE // max(len(leaving), 1)
    staying = await members.newest_members(session, project_id, leaving, each, other_than=ids)
    wanted = [id for pattern_id in staying for id in (*leaving[pattern_id], *staying[pattern_id])]
    reports = await read_observations(session, project_id, wanted)
    fingerprints = {id: safe_fingerprint(id, report) async for id, report in paced(reports.items())}
    return {
        pattern_id: distinguishing_values(
            *([fingerprints[id] for id in side if id in fingerprints] for side in (leaving[pattern_id], rest))
        )
        async for pattern_id, rest in paced(staying.items())
    }
