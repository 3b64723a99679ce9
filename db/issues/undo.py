"""Save the states of issues before a bulk change, and restore them. A caller that writes must hold the project lock.

An issue counts as changed when its activity gains anything but a comment.
"""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from uuid import UUID

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.write import ChangedReport
from db.issues.activity import record_changes
from db.issues.expressions import in_ids, with_ids, with_ids_sql
from db.issues.read import get_issues
from db.issues.statuses import NO_PENDING_STATUS, follow_changed_reports, follow_reports, read_statuses
from db.issues.titles import derive_titles
from db.issues.triage import describe_change
from db.tables.changes import IssueStateRow
from db.tables.events import EventRow
from db.tables.feedback import FeedbackRow
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.activity import ActivityKind, IssueEventKind
from domain.issues.models import IssueFields

_STATUS_COLUMNS = ", ".join(
    ["status", "regressed", "resolved_seq", "closed_seq", "auto_closed_seq", "status_change_id", *NO_PENDING_STATUS]
)
_STATES = f"s.project_id = {PROJECT_SQL} AND s.issue_id = ANY(%(ids)s::uuid[])"
# Stands in `activity_after` while the change is being made.
_UNSEALED = -1


def _last_activity(issue_id: str) -> str:
    return f"""coalesce((
        SELECT id FROM issue_activity
        WHERE project_id = {PROJECT_SQL} AND issue_id = {issue_id} AND kind <> '{ActivityKind.COMMENT}'
        ORDER BY id DESC LIMIT 1
    ), 0)"""


# A derived title is not saved, since it is a report's text, and the report may be deleted.
_SAVE = f"""
    INSERT INTO issue_states AS earlier (
        project_id, change_id, issue_id, activity_before, activity_after, had_open_reports, status_columns,
        title, resolved_in_release, public_note, assignee, links
    )
    SELECT project_id, %(change)s, id, {_last_activity("i.id")}, {_UNSEALED}, id = ANY(%(with_open_reports)s::uuid[]),
        CASE WHEN %(sets_status)s THEN (SELECT to_jsonb(saved) FROM (SELECT {_STATUS_COLUMNS}) saved) ELSE '{{}}' END,
        CASE WHEN title_source IS NULL THEN title END, resolved_in_release, public_note, assignee,
        array_to_string(links, E'\\n')
    FROM issues i WHERE {with_ids_sql("i", "uuid")}
    -- Several chunks of reports can change one issue. Its first state is kept.
    ON CONFLICT (project_id, change_id, issue_id) DO UPDATE SET activity_after = {_UNSEALED}
    WHERE earlier.activity_after = excluded.activity_before
"""

_SEAL = f"""
    UPDATE issue_states s SET activity_after = {_last_activity("s.issue_id")}
    WHERE {_STATES} AND change_id = %(change)s AND activity_after = {_UNSEALED}
"""

_RESTORE = f"""
    WITH unchanged AS (
        UPDATE issue_states s SET restored = true
        WHERE {_STATES} AND change_id = %(change)s AND NOT restored AND activity_after = {_last_activity("s.issue_id")}
            AND (SELECT merged_into IS NULL FROM issues WHERE project_id = {PROJECT_SQL} AND id = s.issue_id)
        RETURNING s.*
    )
    UPDATE issues i SET
        ({_STATUS_COLUMNS}) = (SELECT {_STATUS_COLUMNS} FROM jsonb_populate_record(i, s.status_columns)),
        title = coalesce(s.title, i.title), title_source = CASE WHEN s.title IS NULL THEN i.title_source END,
        resolved_in_release = s.resolved_in_release, public_note = s.public_note, assignee = s.assignee,
        links = string_to_array(s.links, E'\\n')
    FROM unchanged s WHERE {with_ids_sql("i", "uuid")} AND i.id = s.issue_id
        AND (%(always)s OR i.status <> s.status_columns ->> 'status')
    RETURNING i.id, s.title IS NULL AND i.title_source IS NULL
"""

# The issue is again as the change before this one left it, so that one can be undone next.
_RENEW_EARLIER_STATES = f"""
    UPDATE issue_states s SET activity_after = {_last_activity("s.issue_id")}
    WHERE {_STATES} AND activity_after = (
        SELECT activity_before FROM issue_states
        WHERE project_id = {PROJECT_SQL} AND change_id = %(change)s AND issue_id = s.issue_id
    )
"""


@asynccontextmanager
async def saving_states(
    session: Session, project_id: int, ids: Collection[UUID], change_id: UUID, *, sets_status: bool
) -> AsyncIterator[None]:
    """Save the issues' states, so that what the block does to them can be undone."""
    with_open_reports = await _with_open_reports(session, project_id, ids) if sets_status else ()
    parameters = {"project": project_id, "ids": list(ids), "change": change_id, "sets_status": sets_status}
    await session.run_sql(_SAVE, parameters | {"with_open_reports": list(with_open_reports)})
    yield
    await session.run_sql(_SEAL, parameters)


async def issues_reached(session: Session, project_id: int, report_ids: Sequence[UUID], status: Status) -> set[UUID]:
    """Return the issues that may close or reopen when these reports get the status."""
    query = select(FeedbackRow.issue_id, FeedbackRow.status).where(with_ids(FeedbackRow, project_id, report_ids))
    return {id for id, current in await session.exec(query) if id and current != status}


async def follow_undo(
    session: Session, project_id: int, reports: Sequence[ChangedReport], change_id: UUID, by: str
) -> None:
    """Restore each issue of these reports once it has open reports, or none, as it had before the change.

    The other issues follow their reports as usual.
    """
    ids = {report.issue_id for report in reports if report.issue_id and report.status != report.status_before}
    if not ids:
        return
    with_open_reports = await _with_open_reports(session, project_id, ids)
    as_before = col(IssueStateRow.had_open_reports) == in_ids(IssueStateRow.issue_id, with_open_reports)
    ready = select(IssueStateRow.issue_id).where(_states(project_id, change_id, ids), as_before)
    await restore_issues(session, project_id, (await session.exec(ready)).all(), change_id, by, if_status_differs=True)
    restored = set(await session.exec(ready.where(col(IssueStateRow.restored))))
    await follow_changed_reports(session, project_id, [report for report in reports if report.issue_id not in restored])


async def close_finished_issues(session: Session, project_id: int, ids: Sequence[UUID], change_id: UUID) -> None:
    """Close the restored issues whose open reports have all been closed in other ways since the change."""
    query = select(IssueStateRow.issue_id).where(
        _states(project_id, change_id, ids), col(IssueStateRow.had_open_reports)
    )
    await follow_reports(session, project_id, (await session.exec(query)).all())


async def _with_open_reports(session: Session, project_id: int, ids: Collection[UUID]) -> set[UUID]:
    return {issue.id for issue in await read_statuses(session, project_id, ids) if issue.of_reports in UNRESOLVED}


def _states(project_id: int, change_id: UUID, ids: Collection[UUID]) -> ColumnElement[bool]:
    of_change = in_project(IssueStateRow, project_id) & (col(IssueStateRow.change_id) == change_id)
    return of_change & in_ids(IssueStateRow.issue_id, ids)


async def saved_issues(session: Session, project_id: int, change_id: UUID, *, restored: bool) -> Sequence[UUID]:
    query = select(IssueStateRow.issue_id).where(in_project(IssueStateRow, project_id))
    return (await session.exec(query.filter_by(change_id=change_id, restored=restored))).all()


async def restore_issues(
    session: Session, project_id: int, ids: Sequence[UUID], change_id: UUID, by: str, *, if_status_differs: bool = False
) -> int:
    """Undo a bulk change in the issues that are still as it left them, and return how many this altered."""
    parameters = {"project": project_id, "ids": list(ids), "change": change_id, "always": not if_status_differs}
    before = await get_issues(session, project_id, ids)
    lacks_title = dict(await session.fetch_tuples(_RESTORE, parameters))
    await derive_titles(session, project_id, [id for id, lacks in lacks_title.items() if lacks])
    changes = []
    for id, issue in (await get_issues(session, project_id, lacks_title)).items():
        differences = {name: value for name, value in issue if name in IssueFields.model_fields}
        differences = {name: value for name, value in differences.items() if value != getattr(before[id], name)}
        if lacks_title[id]:
            differences["title"] = None
        if differences:
            changes.append(describe_change(before[id], differences))
    await record_changes(session, project_id, changes, by)
    await session.run_sql(_RENEW_EARLIER_STATES, parameters | {"ids": list(lacks_title)})
    return len(changes)


async def arrived_after(session: Session, project_id: int, ids: Sequence[UUID], seq: int) -> set[UUID]:
    """Return those of the issues that were created, or regressed, after this event."""
    query = select(EventRow.issue_id).where(
        in_project(EventRow, project_id),
        EventRow.seq > seq,
        in_ids(EventRow.issue_id, ids),
        col(EventRow.kind).in_([IssueEventKind.CREATED, IssueEventKind.REGRESSED]),
    )
    return set(filter(None, await session.exec(query)))
