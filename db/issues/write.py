"""Statements that move reports into and out of issues. The caller must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from sqlalchemy import update
from sqlmodel import select

from db.core.session import Session
from db.feedback.write import log_reports, set_issues, update_reports
from db.issues.activity import record_changes
from db.issues.counts import add_to_counts, subtract_from_counts
from db.issues.expressions import with_ids
from db.issues.members import delete_members
from db.issues.observations import ReportFacts
from db.issues.statuses import NOT_CLOSED, follow_reports
from db.issues.tallies import ReportsByIssue
from db.tables.issues import IssueRow
from domain.feedback.events import EventKind
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import SYSTEM, FeedbackUpdate
from domain.issues.activity import ActivityKind, IssueChange, IssueEventKind
from domain.issues.grouping.features import Observation
from domain.issues.models import IssueGrowth
from domain.issues.regressions import IssueState, Outcome, outcome_of_joining

_CLOSES_AS = {Outcome.DISMISS_REPORT: Status.DISMISSED, Outcome.RESOLVE_REPORT: Status.RESOLVED}


class ConcurrentChange(Exception):
    """A report or a pattern changed after it was read, so the transaction must be retried."""


async def join_issues(
    session: Session,
    project_id: int,
    joining: ReportsByIssue,
    first_reports: Mapping[UUID, Observation],
    imported: Collection[UUID] = (),
) -> list[IssueGrowth]:
    """Add reports to issues, creating each issue that has an entry in `first_reports`.

    The events are appended last, since intake waits from the first of them until the commit.
    """
    issue_of = {report.id: issue_id for issue_id, reports in joining.items() for report in reports}
    if len(statuses := await set_issues(session, project_id, issue_of)) < len(issue_of):
        raise ConcurrentChange
    existing = {issue_id: reports for issue_id, reports in joining.items() if issue_id not in first_reports}
    severities, closed = await _read_states(session, project_id, existing) if existing else ({}, {})
    regressed, closing = _outcomes(closed, joining, statuses, imported)
    if regressed:
        reopen = update(IssueRow).where(with_ids(IssueRow, project_id, regressed))
        await session.exec(reopen.values(status=Status.NEW, regressed=True, **NOT_CLOSED))
    issues = await add_to_counts(session, project_id, joining, first_reports)

    await log_reports(session, project_id, EventKind.GROUPED, statuses)
    for (status, change_id), ids in closing.items():
        change = FeedbackUpdate.parse({"status": status})
        await update_reports(session, project_id, ids, change, SYSTEM, change_id, with_issue=True)
    created = [IssueChange(id, IssueEventKind.CREATED) for id in first_reports]
    updated = [_growth(id, severities.get(id), has_regressed=id in regressed) for id in existing]
    await record_changes(session, project_id, created + updated)
    with_open_reports = {issue_of[id] for id, status in statuses.items() if status in UNRESOLVED}
    auto_closed = {id for id, state in closed.items() if state.auto_closed_seq is not None}
    await follow_reports(session, project_id, (joining.keys() - with_open_reports - closed.keys()) | auto_closed)
    added = {issue_id: sum(report.id not in imported for report in reports) for issue_id, reports in joining.items()}
    return [IssueGrowth(issues[id], id in first_reports, id in regressed, n) for id, n in added.items() if n]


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


def _growth(issue_id: UUID, severity_before: str | None, *, has_regressed: bool) -> IssueChange:
    before: dict[str, object] = {"severity": severity_before}
    if not has_regressed:
        return IssueChange(issue_id, before=before)
    before |= {"status": Status.RESOLVED, "regressed": False}
    return IssueChange(issue_id, IssueEventKind.REGRESSED, [(ActivityKind.REGRESSED, None)], before)


async def _read_states(
    session: Session, project_id: int, ids: Collection[UUID]
) -> tuple[dict[UUID, str], dict[UUID, IssueState]]:
    """Return each issue's severity, and the states of those that are closed."""
    query = select(IssueRow.id, IssueRow.severity, *(getattr(IssueRow, name) for name in IssueState._fields))
    rows = (await session.exec(query.where(with_ids(IssueRow, project_id, ids)))).all()
    closed = {id: IssueState(Status(status), *rest) for id, _, status, *rest in rows if status not in UNRESOLVED}
    return {id: severity for id, severity, *_ in rows}, closed


def _outcomes(
    closed: Mapping[UUID, IssueState],
    joining: ReportsByIssue,
    statuses: Mapping[UUID, Status],
    imported: Collection[UUID],
) -> tuple[set[UUID], dict[tuple[Status, UUID | None], list[UUID]]]:
    """Return the closed issues that reopen, and the reports that close instead, by status and bulk change.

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
    return regressed, closing
