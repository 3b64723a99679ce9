"""Save the states of issues before a bulk change, and restore them. A caller that writes must hold the project lock.

An issue counts as changed since a bulk change if its activity has gained anything but a comment.
"""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from uuid import UUID

from sqlmodel import select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.filters import literals
from db.feedback.write import ChangedReport
from db.issues.expressions import in_ids, with_ids, with_ids_sql
from db.issues.states import apply_events, decode_state, follow_changed_reports, read_status_of_reports
from db.tables.changes import IssueStateRow
from db.tables.events import EventRow
from db.tables.feedback import FeedbackRow
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.activity import ActivityKind, IssueEventKind
from domain.issues.states import Restored

_TEXTS = "resolved_in_release, public_note, assignee, links"
_STATES = f"s.project_id = {PROJECT_SQL} AND s.issue_id = ANY((SELECT %(ids)s::uuid[])::uuid[])"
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
        project_id, change_id, issue_id, activity_before, activity_after, rewind_seq, status_columns, title, {_TEXTS}
    )
    SELECT project_id, %(change)s, id, {_last_activity("i.id")}, {_UNSEALED}, %(rewind_seq)s::bigint,
        (SELECT to_jsonb(saved) FROM (SELECT status, regressed, closing, kept_open, propagation, title_source) saved),
        CASE WHEN title_source IS NULL THEN title END, {_TEXTS}
    FROM issues i WHERE {with_ids_sql("i", "uuid")}
    -- Several chunks of reports can change one issue. Its first state is kept.
    ON CONFLICT (project_id, change_id, issue_id) DO UPDATE SET activity_after = {_UNSEALED}
    WHERE earlier.activity_after = excluded.activity_before
"""

_SEAL = f"""
    UPDATE issue_states s SET activity_after = {_last_activity("s.issue_id")}
    WHERE {_STATES} AND change_id = %(change)s AND activity_after = {_UNSEALED}
"""

# Closing an issue again would bury a report that has arrived since it was reopened, so that counts as a change too.
_READ_UNCHANGED = f"""
    SELECT issue_id, rewind_seq,
        (status_columns || (SELECT to_jsonb(texts) FROM (SELECT coalesce(title, '') AS title, {_TEXTS}) texts))::text
    FROM issue_states s
    WHERE {_STATES} AND change_id = %(change)s AND NOT restored AND activity_after = {_last_activity("s.issue_id")}
        AND (SELECT merged_into IS NULL FROM issues WHERE project_id = {PROJECT_SQL} AND id = s.issue_id)
        AND (status_columns ->> 'status' IN ({literals(UNRESOLVED)}) OR (
            SELECT true FROM mcp_feedback f WHERE project_id = {PROJECT_SQL} AND f.issue_id = s.issue_id
                AND f.created_at >= s.created_at AND f.seq > s.rewind_seq AND f.status IN ({literals(UNRESOLVED)})
            LIMIT 1
        ) IS NULL)
"""

_MARK_RESTORED = f"UPDATE issue_states s SET restored = true WHERE {_STATES} AND change_id = %(change)s"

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
    session: Session, project_id: int, ids: Collection[UUID], change_id: UUID, rewind_seq: int | None = None
) -> AsyncIterator[None]:
    """Save the issues' states, so that what the block does to them can be undone.

    If the block passes a status on to their reports, `rewind_seq` must be the project's last event before it.
    """
    parameters = {"project": project_id, "ids": list(ids), "change": change_id, "rewind_seq": rewind_seq}
    await session.run_sql(_SAVE, parameters)
    yield
    await session.run_sql(_SEAL, parameters)


async def issues_reached(session: Session, project_id: int, report_ids: Sequence[UUID], status: Status) -> set[UUID]:
    """Return the issues that may close or reopen when these reports get the status."""
    query = select(FeedbackRow.issue_id, FeedbackRow.status).where(with_ids(FeedbackRow, project_id, report_ids))
    return {id for id, current in await session.exec(query) if id and current != status}


async def saved_issues(session: Session, project_id: int, change_id: UUID) -> Sequence[UUID]:
    """Return the issues of a change that no undo has restored."""
    query = select(IssueStateRow.issue_id).where(in_project(IssueStateRow, project_id))
    return (await session.exec(query.filter_by(change_id=change_id, restored=False))).all()


async def restore_issues(session: Session, project_id: int, ids: Collection[UUID], change_id: UUID, by: str) -> int:
    """Undo a bulk change in the issues that are still as it left them, and return how many this altered."""
    return await _restore(
        session, project_id, await _read_unchanged(session, project_id, ids, change_id), change_id, by
    )


async def follow_undo(
    session: Session, project_id: int, reports: Sequence[ChangedReport], change_id: UUID, by: str
) -> None:
    """Restore the issues of reports that an undo has restored, if their saved statuses agree with their reports'.

    The other issues follow their reports as usual.
    """
    ids = {report.issue_id for report in reports if report.issue_id and report.status != report.status_before}
    statuses = await read_status_of_reports(session, project_id, ids)
    agreeing = {
        id: event
        for id, event in (await _read_unchanged(session, project_id, statuses, change_id)).items()
        if event.earlier.kept_open or event.earlier.is_open == (statuses[id] in UNRESOLVED)
    }
    await _restore(session, project_id, agreeing, change_id, by)
    await follow_changed_reports(session, project_id, [report for report in reports if report.issue_id not in agreeing])


async def _read_unchanged(
    session: Session, project_id: int, ids: Collection[UUID], change_id: UUID
) -> dict[UUID, Restored]:
    rows = await session.fetch_tuples(_READ_UNCHANGED, {"project": project_id, "ids": list(ids), "change": change_id})
    return {id: Restored(decode_state(state), rewind_seq) for id, rewind_seq, state in rows}


async def _restore(session: Session, project_id: int, events: Mapping[UUID, Restored], change_id: UUID, by: str) -> int:
    changes = await apply_events(session, project_id, events, by)
    for statement in (_MARK_RESTORED, _RENEW_EARLIER_STATES):
        await session.run_sql(statement, {"project": project_id, "ids": list(events), "change": change_id})
    return len(changes)


async def arrived_after(session: Session, project_id: int, ids: Sequence[UUID], seq: int) -> set[UUID]:
    """Return those of the issues that began or came back after this event."""
    arrivals = IssueEventKind.CREATED, IssueEventKind.REGRESSED, IssueEventKind.ESCALATED
    query = select(EventRow.issue_id).where(
        in_project(EventRow, project_id),
        EventRow.seq > seq,
        in_ids(EventRow.issue_id, ids),
        in_ids(EventRow.kind, arrivals),
    )
    return set(filter(None, await session.exec(query)))
