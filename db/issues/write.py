"""Statements that change issues and move reports into them. A caller that writes must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import func, literal_column, or_, update
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.write import set_issues, update_reports
from db.issues.activity import record_changes
from db.issues.counts import add_to_counts, subtract_from_counts
from db.issues.expressions import new_revision, with_ids
from db.issues.members import delete_members
from db.issues.observations import ReportFacts
from db.issues.statuses import NO_PENDING_STATUS, NOT_CLOSED, follow_reports, status_columns
from db.issues.tallies import ReportsByIssue
from db.issues.titles import derive_titles
from db.tables.issues import HAS_PENDING_CHANGE, IssueRow
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import SYSTEM, FeedbackUpdate
from domain.issues.activity import ActivityKind, IssueChange, IssueEventKind
from domain.issues.grouping.features import Observation
from domain.issues.models import Issue, IssueActivity, IssueFields
from domain.issues.regressions import IssueState, Outcome, outcome_of_joining

_CLOSES_AS = {Outcome.DISMISS_REPORT: Status.DISMISSED, Outcome.RESOLVE_REPORT: Status.RESOLVED}


class ConcurrentChange(Exception):
    """A report or a pattern changed after it was read, so the transaction must be retried."""


class PendingChange(NamedTuple):
    """A merge or a new status that has not yet been applied to all of an issue's reports."""

    id: UUID
    merged_into: UUID | None
    passing_status: str | None
    passing_through: int | None
    passing_by: str | None
    passing_from: int | None
    status_change_id: UUID | None


async def join_issues(
    session: Session,
    project_id: int,
    joining: ReportsByIssue,
    first_reports: Mapping[UUID, Observation],
    imported: Collection[UUID] = (),
) -> list[IssueActivity]:
    """Add reports to issues, creating each issue that has an entry in `first_reports`."""
    issue_of = {report.id: issue_id for issue_id, reports in joining.items() for report in reports}
    if len(statuses := await set_issues(session, project_id, issue_of)) < len(issue_of):
        raise ConcurrentChange
    existing = {issue_id: reports for issue_id, reports in joining.items() if issue_id not in first_reports}
    closed = await _read_closed(session, project_id, existing) if existing else {}
    regressed = await _reopen_or_close(session, project_id, closed, joining, statuses, imported)
    issues = await add_to_counts(session, project_id, joining, first_reports)
    created = [IssueChange(id, IssueEventKind.CREATED) for id in first_reports]
    updated = [_regression(id) if id in regressed else IssueChange(id) for id in existing]
    await record_changes(session, project_id, created + updated)
    with_open_reports = {issue_of[id] for id, status in statuses.items() if status in UNRESOLVED}
    auto_closed = {id for id, state in closed.items() if state.auto_closed_seq is not None}
    await follow_reports(session, project_id, (joining.keys() - with_open_reports - closed.keys()) | auto_closed)
    added = {issue_id: sum(report.id not in imported for report in reports) for issue_id, reports in joining.items()}
    return [IssueActivity(issues[id], id in first_reports, id in regressed, n) for id, n in added.items() if n]


async def move_reports(
    session: Session, project_id: int, reports: Sequence[ReportFacts], into: UUID, first: Observation | None = None
) -> None:
    await join_issues(session, project_id, {into: reports}, {into: first} if first else {})
    await _leave_issues(session, project_id, reports)


async def remove_deleted_reports(session: Session, project_id: int, deleted: Sequence[ReportFacts]) -> None:
    """Remove reports that have just been deleted from their issues' counts, titles and patterns."""
    if grouped := [report for report in deleted if report.issue_id is not None]:
        await delete_members(session, project_id, [report.id for report in grouped])
        await _leave_issues(session, project_id, grouped)


async def _leave_issues(session: Session, project_id: int, reports: Sequence[ReportFacts]) -> None:
    await subtract_from_counts(session, project_id, reports)
    await follow_reports(
        session, project_id, {each.issue_id for each in reports if each.issue_id and each.status in UNRESOLVED}
    )


async def change_issues(
    session: Session,
    project_id: int,
    issues: Collection[Issue],
    fields: IssueFields,
    *,
    last_seq: int,
    by: str,
    change_id: UUID | None = None,
) -> list[UUID]:
    """Update the issues, and return those that changed. A status also becomes a `PendingChange` for their reports."""
    changes = []
    alike = defaultdict[tuple[bool, tuple[tuple[str, Any], ...]], list[UUID]](list)
    for issue in issues:
        differences = fields.differences(issue)
        alike[issue.status in UNRESOLVED, tuple(differences.items())].append(issue.id)
        if differences:
            changes.append(describe_change(issue, differences))

    for (was_open, changed), ids in alike.items():
        columns = dict(changed)
        if changed:
            columns["revision"] = new_revision(ids)
        if status := columns.get("status"):
            columns |= status_columns(status, last_seq)
            if status in UNRESOLVED and not was_open:
                columns |= {
                    "passing_from": func.coalesce(IssueRow.closed_seq, IssueRow.passing_from),
                    "closed_seq": None,
                }
        if fields.status is not None:
            columns |= {"passing_status": fields.status, "passing_through": last_seq, "passing_by": by}
            columns |= {"auto_closed_seq": None, "status_change_id": change_id}
        if columns.get("title"):
            columns["title_source"] = None
        elif "title" in columns:
            del columns["title"]
            await derive_titles(session, project_id, ids)
        if columns:
            await session.exec(update(IssueRow).where(with_ids(IssueRow, project_id, ids)).values(columns))
    await record_changes(session, project_id, changes, by)
    return [change.issue_id for change in changes]


def describe_change(before: Issue, differences: Mapping[str, Any]) -> IssueChange:
    activity = [(ActivityKind(name), _activity_text(value)) for name, value in differences.items()]
    return IssueChange(before.id, activity=activity, before=dict(before))


def _activity_text(value: str | tuple[str, ...] | None) -> str | None:
    return ("\n".join(value) if isinstance(value, tuple) else value) or None


async def find_pending_changes(session: Session, project_id: int, issue_id: UUID | None = None) -> list[PendingChange]:
    """Return the project's pending changes, or only those of one issue and of the issues being merged into it."""
    query = select(*[getattr(IssueRow, name) for name in PendingChange._fields])
    query = query.where(in_project(IssueRow, project_id), literal_column(f"({HAS_PENDING_CHANGE})"))
    if issue_id is not None:
        query = query.where(or_(col(IssueRow.id) == issue_id, col(IssueRow.merged_into) == issue_id))
    return [PendingChange(*row) for row in await session.exec(query)]


async def clear_pending_status(session: Session, project_id: int, change: PendingChange) -> None:
    """Clear the pending status, unless a later one has replaced it."""
    statement = update(IssueRow).where(with_ids(IssueRow, project_id, [change.id])).values(NO_PENDING_STATUS)
    unchanged = statement.filter_by(passing_status=change.passing_status, passing_through=change.passing_through)
    await session.exec(unchanged)


def _regression(issue_id: UUID) -> IssueChange:
    before = {"status": Status.RESOLVED, "regressed": False}
    return IssueChange(issue_id, IssueEventKind.REGRESSED, [(ActivityKind.REGRESSED, None)], before)


async def _read_closed(session: Session, project_id: int, ids: Collection[UUID]) -> dict[UUID, IssueState]:
    query = select(IssueRow.id, *(getattr(IssueRow, name) for name in IssueState._fields))
    rows = await session.exec(query.where(with_ids(IssueRow, project_id, ids), col(IssueRow.status).not_in(UNRESOLVED)))
    return {id: IssueState(Status(status), *rest) for id, status, *rest in rows}


async def _reopen_or_close(
    session: Session,
    project_id: int,
    closed: Mapping[UUID, IssueState],
    joining: ReportsByIssue,
    statuses: Mapping[UUID, Status],
    imported: Collection[UUID],
) -> set[UUID]:
    """For each report that joins a closed issue, close the report or reopen the issue. Return the reopened issues.

    `statuses` were read under the project lock. The owner may have changed a report since its facts were read.
    """
    closing = defaultdict[tuple[Status, UUID | None], list[UUID]](list)
    regressed: set[UUID] = set()
    for issue_id, state in closed.items():
        for report in joining[issue_id]:
            status = statuses[report.id]
            outcome = outcome_of_joining(state, status, report.seq, report.release, imported=report.id in imported)
            if outcome is Outcome.REOPEN_ISSUE:
                regressed.add(issue_id)
            elif outcome in _CLOSES_AS:
                closing[_CLOSES_AS[outcome], state.status_change_id].append(report.id)
    for (status, change_id), ids in closing.items():
        await update_reports(
            session, project_id, ids, FeedbackUpdate.parse({"status": status}), SYSTEM, change_id, with_issue=True
        )
    if regressed:
        reopen = update(IssueRow).where(with_ids(IssueRow, project_id, regressed))
        await session.exec(reopen.values(status=Status.NEW, regressed=True, **NOT_CLOSED))
    return regressed
