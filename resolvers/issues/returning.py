"""Move reports back to an issue that has been unmerged. Several processes may do this at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from uuid import UUID

from db.core.database import Database
from db.core.session import Session
from db.feedback.chunks import chunk_ids
from db.feedback.events import lock_project
from db.feedback.read import read_histories
from db.feedback.write import update_reports
from db.issues import merges
from db.issues.counts import delete_empty_issues
from db.issues.observations import ReportFacts, read_facts
from db.issues.read import get_issues
from db.issues.statuses import open_or_closed_with_issue
from db.issues.write import move_reports
from db.tables.merges import IssueMergeRow
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import CHUNK_SIZE, SYSTEM, FeedbackUpdate
from domain.jobs import Job
from resolvers.runtime.set_aside import process_item

Position = tuple[int, int]
_START = (0, 0)


async def finish_unmerges(db: Database, project_id: int, ids: Collection[UUID] | None = None) -> None:
    """Finish the unmerges of these issues, or all of the project's."""
    async with db.session() as session:
        unfinished = await merges.find_unmerges(session, project_id, ids)
    for merge in unfinished:
        await process_item(db, Job.UNMERGE, project_id, merge.issue_id, partial(_return_all, db, project_id, merge))


async def _return_all(db: Database, project_id: int, merge: IssueMergeRow) -> None:
    async with db.session() as session:
        pattern_ids = await merges.read_pattern_ids(session, project_id, merge.issue_id)
    position: Position | None = _START
    while position is not None:
        async with db.transaction() as session:
            await lock_project(session, project_id)
            position = await return_chunk(session, project_id, merge, pattern_ids, position)


async def return_chunk(
    session: Session, project_id: int, merge: IssueMergeRow, pattern_ids: Sequence[int], after: Position = _START
) -> Position | None:
    """Move a chunk of reports to the issues that their patterns lead to. Return where to go on, if anywhere."""
    page = await merges.read_members(session, project_id, pattern_ids, after, CHUNK_SIZE)
    first_chunk, *rest = await chunk_ids(session, project_id, [member.feedback_id for member in page]) or [[]]
    members = page[: len(first_chunk)]
    home_of = {member.feedback_id: member.issue_id for member in members}
    away = [each for each in await read_facts(session, project_id, list(home_of)) if each.issue_id != home_of[each.id]]
    await _reopen_reports(session, project_id, merge, away)
    for home in {home_of[report.id] for report in away}:
        await move_reports(session, project_id, [report for report in away if home_of[report.id] == home], home)
    await merges.describe_returned(session, project_id, merge.issue_id)
    if rest or len(page) == CHUNK_SIZE:
        return members[-1].pattern_id, members[-1].seq
    await merges.finish_unmerge(session, project_id, merge.issue_id)
    await delete_empty_issues(session, project_id, [merge.issue_id])
    return None


async def _reopen_reports(
    session: Session, project_id: int, merge: IssueMergeRow, reports: Sequence[ReportFacts]
) -> None:
    """Give reports that were closed along with the other issue the status that they had at the merge."""
    if merge.merged_at is None:
        return
    issues = await get_issues(session, project_id, {report.issue_id for report in reports if report.issue_id})
    closed = {id: issue.status for id, issue in issues.items() if issue.status not in UNRESOLVED}
    ids = [report.id for report in reports if report.issue_id and closed.get(report.issue_id) == report.status]
    ids = await open_or_closed_with_issue(session, project_id, ids, merge.seq)
    reopening = defaultdict[Status, list[UUID]](list)
    for report_id, history in (await read_histories(session, project_id, ids)).items():
        earlier = [change.status for change in history if change.at < merge.merged_at]
        if (status := earlier[-1] if earlier else Status.NEW) in UNRESOLVED:
            reopening[status].append(report_id)
    for status, chosen in reopening.items():
        await update_reports(session, project_id, chosen, FeedbackUpdate.parse({"status": status}), SYSTEM)
