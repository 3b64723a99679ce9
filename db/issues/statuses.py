"""Statements that keep the statuses of issues and of their reports in agreement. Callers hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import func, or_, text, update
from sqlalchemy.orm import aliased
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.events import log_state
from db.feedback.write import ChangedReport
from db.issues.activity import record_changes
from db.issues.expressions import with_ids
from db.tables.feedback import ISSUE_STATUS_INDEXED, FeedbackRow, StatusChangeRow
from db.tables.issues import IssueRow
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.activity import ActivityKind, IssueChange

NO_PENDING_STATUS = dict.fromkeys(["passing_status", "passing_through", "passing_by", "passing_from"])
# For an issue that reopens and leaves its closed reports closed for good.
NOT_CLOSED = dict.fromkeys(["resolved_seq", "closed_seq", "auto_closed_seq"])


def status_columns(status: Status, last_seq: int) -> dict[str, Any]:
    """Return the columns to set when an issue gets another status."""
    columns: dict[str, Any] = {"status": status, "resolved_seq": last_seq if status is Status.RESOLVED else None}
    if status in UNRESOLVED:
        return columns
    # Reports that an interrupted reopening has not reached still count as closed with the issue.
    closed_seq = func.coalesce(col(IssueRow.closed_seq), col(IssueRow.passing_from), last_seq)
    return columns | {"regressed": False, "closed_seq": closed_seq, "passing_from": None}


async def follow_changed_reports(session: Session, project_id: int, reports: Sequence[ChangedReport]) -> None:
    """Close or reopen the issues of reports that the owner has just changed."""
    moved = [(each.issue_id, each) for each in reports if each.issue_id and each.status_before != each.status]
    closed = {id for id, each in moved if each.status not in UNRESOLVED}
    reopened = {id for id, each in moved if each.status in UNRESOLVED and each.status_before not in UNRESOLVED}
    await follow_reports(session, project_id, closed | reopened, reopened)


async def follow_reports(
    session: Session, project_id: int, ids: Collection[UUID], reopened: Collection[UUID] = ()
) -> None:
    """Close each issue that has no open report. One that was closed in this way goes on following its reports.

    An issue that the owner closed reopens only if it is in `reopened`.
    """
    if not ids:
        return
    changes = defaultdict[Status, list[IssueChange]](list)
    for issue in await read_statuses(session, project_id, ids):
        if issue.status in UNRESOLVED:
            follows = issue.of_reports not in UNRESOLVED
        else:
            follows = issue.auto_closed_seq is not None or issue.id in reopened
        if follows and issue.of_reports not in (None, issue.status):
            activity = [(ActivityKind.STATUS, issue.of_reports)]
            changes[Status(issue.of_reports)].append(IssueChange(issue.id, activity=activity, before=issue._asdict()))
    for status, changed in changes.items():
        last_seq = (await log_state(session, project_id)).last_seq
        changed_ids = [change.issue_id for change in changed]
        columns = status_columns(status, last_seq) | NO_PENDING_STATUS
        columns |= {"auto_closed_seq": None if status in UNRESOLVED else last_seq, "status_change_id": None}
        if status is Status.RESOLVED:
            columns["resolved_in_release"] = None
        await session.exec(update(IssueRow).where(with_ids(IssueRow, project_id, changed_ids)).values(columns))
        await record_changes(session, project_id, changed)


async def read_statuses(session: Session, project_id: int, ids: Collection[UUID]) -> Sequence[Any]:
    """Return each issue's status, and in `of_reports` the first of `Status` that any of its reports has."""
    # The planner might answer EXISTS by hashing all the project's reports. A limit makes it probe the index.
    first = select(FeedbackRow.status).where(
        in_project(FeedbackRow, project_id), FeedbackRow.issue_id == IssueRow.id, text(ISSUE_STATUS_INDEXED)
    )
    of_reports = func.coalesce(*(first.where(FeedbackRow.status == each).limit(1).scalar_subquery() for each in Status))
    query: Any = select(IssueRow.id, IssueRow.status, IssueRow.regressed, IssueRow.auto_closed_seq)
    query = query.add_columns(of_reports.label("of_reports"))
    issues = with_ids(IssueRow, project_id, ids) & col(IssueRow.merged_into).is_(None)
    rows: Sequence[Any] = (await session.exec(query.where(issues))).all()
    return rows


async def open_or_closed_with_issue(session: Session, project_id: int, ids: Collection[UUID], after: int) -> list[UUID]:
    """Leave out the reports that were closed by themselves, or with their issue before the event `after`."""
    closing, later = aliased(StatusChangeRow), aliased(StatusChangeRow)
    changed_since = select(later.seq).where(
        in_project(later, project_id), later.feedback_id == closing.feedback_id, later.seq > closing.seq
    )
    with_issue = select(closing.seq).where(
        in_project(closing, project_id),
        closing.feedback_id == FeedbackRow.id,
        closing.seq > after,
        col(closing.with_issue),
        changed_since.where(later.status != closing.status).limit(1).scalar_subquery().is_(None),
    )
    is_wanted = or_(col(FeedbackRow.status).in_(UNRESOLVED), with_issue.limit(1).scalar_subquery().is_not(None))
    rows = await session.exec(select(FeedbackRow.id, is_wanted).where(with_ids(FeedbackRow, project_id, ids)))
    return [id for id, wanted in rows if wanted]
