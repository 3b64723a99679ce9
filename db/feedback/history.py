"""Reading reports' notes and earlier states.

A report's last row in `status_history` is its present state. A report with no row is new and has no note. A row's
`change_id` names the bulk change that set that state. When an undo restores an earlier state, it restores that state's
`change_id` too, so that the earlier change can be undone in its turn.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import func
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.chunks import SIZE_SQL
from db.feedback.filters import IN_PROJECT
from db.issues.expressions import with_ids
from db.tables.feedback import FeedbackRow
from domain.feedback.models import Status
from domain.feedback.triage import CHUNK_SIZE

_HISTORY = f"status_history WHERE project_id = {PROJECT_SQL} AND feedback_id = f.id"
# The bulk change from which the state of `mcp_feedback f` came, if any.
LAST_CHANGE_SQL = f"(SELECT change_id FROM {_HISTORY} ORDER BY seq DESC LIMIT 1)"
# Joins the state that `f` had before the change in the parameter `change`.
EARLIER_STATE_SQL = f"""LEFT JOIN LATERAL (
    SELECT status, resolution_notes, change_id, with_issue FROM {_HISTORY}
        AND seq < (SELECT min(seq) FROM {_HISTORY} AND change_id = %(change)s)
    ORDER BY seq DESC LIMIT 1
) earlier ON true"""


class AlteredReport(NamedTuple):
    id: UUID
    # In bytes, including the note that an undo would write.
    size: int


async def altered_reports(session: Session, project_id: int, change_id: UUID, after: UUID) -> list[AlteredReport]:
    """Return the next reports that the change altered, in the order of their ids."""
    query = f"""
        SELECT f.id, {SIZE_SQL} + coalesce(octet_length(earlier.resolution_notes), 0) FROM (
            SELECT DISTINCT feedback_id FROM status_history
            WHERE project_id = {PROJECT_SQL} AND change_id = %(change)s AND feedback_id > %(after)s
            ORDER BY feedback_id LIMIT {CHUNK_SIZE:d}
        ) altered
        CROSS JOIN LATERAL (SELECT * FROM mcp_feedback f WHERE {IN_PROJECT} AND id = altered.feedback_id LIMIT 1) f
        {EARLIER_STATE_SQL} ORDER BY f.id
    """
    rows = await session.fetch_tuples(query, {"project": project_id, "change": change_id, "after": after})
    return [AlteredReport(*row) for row in rows]


async def read_statuses(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Status]:
    query = select(FeedbackRow.id, FeedbackRow.status).where(with_ids(FeedbackRow, project_id, ids))
    return {id: Status(status) for id, status in await session.exec(query)}


async def count_other_notes(session: Session, project_id: int, ids: Sequence[UUID], notes: str | None) -> int:
    """Count the reports that have a note other than this one."""
    stored = col(FeedbackRow.resolution_notes)
    query = select(func.count().filter(stored.is_not(None), stored.is_distinct_from(notes)))
    return (await session.exec(query.where(with_ids(FeedbackRow, project_id, ids)))).one()
