"""The grouping job's position in each project's event log."""

from typing import NamedTuple

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.tables.events import EventHeadRow, EventReaderRow

EVENTS_SCANNED = 5000

_READER = "grouping"
_IS_READER = col(EventReaderRow.name) == _READER
READER_OF_HEAD = _IS_READER & (col(EventReaderRow.project_id) == EventHeadRow.project_id)
# This is a write for the same reason as `lock_project`.
_CLAIM = f"""
    UPDATE event_readers SET read_through = read_through WHERE project_id = %(project)s AND name = (
        SELECT name FROM event_readers WHERE project_id = %(project)s AND name = '{_READER}' FOR UPDATE SKIP LOCKED
    ) RETURNING read_through, (SELECT last_seq FROM event_heads WHERE project_id = %(project)s)
"""
_MARK_READ = f"""
    UPDATE event_readers SET read_through = least(%(through)s::bigint + {EVENTS_SCANNED}, (
        SELECT last_seq FROM event_heads WHERE project_id = %(project)s
    ), (
        SELECT seq - 1 FROM events WHERE project_id = {PROJECT_SQL} AND kind = 'added'
        AND seq BETWEEN %(through)s::bigint + 1 AND %(through)s::bigint + {EVENTS_SCANNED} ORDER BY seq LIMIT 1
    )) WHERE project_id = %(project)s AND name = '{_READER}'
"""


class Backlog(NamedTuple):
    read_through: int
    last_seq: int


async def projects_with_backlog(session: Session) -> dict[int, int]:
    """Return the number of events that are unread, for each project that has any."""
    unread = EventHeadRow.last_seq - func.coalesce(EventReaderRow.read_through, 0)
    query = select(EventHeadRow.project_id, unread).outerjoin(EventReaderRow, READER_OF_HEAD)
    return dict((await session.exec(query.where(unread > 0))).all())


async def claim_backlog(session: Session, project_id: int) -> Backlog | None:
    """Lock the job's position until commit, or return None if another transaction is grouping the project.

    No holder of the project lock waits for this row, so taking it first cannot deadlock.
    """
    if claimed := await session.fetch_tuples(_CLAIM, {"project": project_id}):
        return Backlog(*claimed[0])
    # Check first, because a conflicting insert would wait for a transaction that has updated the row.
    reader = select(EventReaderRow.name).where(in_project(EventReaderRow, project_id), _IS_READER)
    if (await session.exec(reader)).first():
        return None
    await session.exec(insert(EventReaderRow).values(project_id=project_id, name=_READER).on_conflict_do_nothing())
    return await claim_backlog(session, project_id)


async def mark_read(session: Session, project_id: int, through: int) -> None:
    """Advance the position, and on to the next report, so that the events which grouping wrote are no backlog."""
    await session.run_sql(_MARK_READ, {"project": project_id, "through": through})


async def was_any_report_rewritten(session: Session, project_id: int, after: int) -> bool:
    """Return whether a later event changed a report and left its status, as a redaction of its text does."""
    query = f"""
        SELECT seq FROM events WHERE project_id = {PROJECT_SQL} AND seq > %(after)s
        AND kind = 'updated' AND status_before = status_after ORDER BY seq LIMIT 1
    """
    return bool(await session.fetch_values(query, {"project": project_id, "after": after}))
