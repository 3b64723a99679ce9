"""The lag of background jobs, and the items that they have set aside."""

from datetime import timedelta

from sqlalchemy import Interval, func, true, type_coerce
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.backlog import READER_OF_HEAD
from db.set_aside import count_by_job, latest_items
from db.tables.events import EventHeadRow, EventReaderRow, EventRow
from domain.jobs import JobHealth

_ITEMS_SHOWN = 20

_NEXT_EVENT = (
    select(EventRow.created_at)
    .where(EventRow.project_id == EventHeadRow.project_id)
    .where(col(EventRow.seq) == func.coalesce(EventReaderRow.read_through, 0) + 1)
)


async def _grouping_lag(session: Session, project_id: int | None) -> timedelta | None:
    heads, events = (true() if project_id is None else in_project(row, project_id) for row in (EventHeadRow, EventRow))
    # The limit keeps this one look-up for each project.
    next_event = _NEXT_EVENT.where(events).limit(1).lateral()
    lag = select(type_coerce(func.now() - func.min(next_event.c.created_at), Interval))
    return await session.scalar(
        lag.select_from(EventHeadRow).outerjoin(EventReaderRow, READER_OF_HEAD).join(next_event, true()).where(heads)
    )


async def read_job_health(session: Session, project_id: int | None, *, with_items: bool = False) -> JobHealth:
    """Read one project's state, or the worst lag and the total counts of all projects."""
    lag = await _grouping_lag(session, project_id)
    seconds = max(round(lag.total_seconds(), 1), 0) if lag else 0
    health = JobHealth(grouping_lag_seconds=seconds, set_aside=await count_by_job(session, project_id))
    if with_items and project_id is not None:
        health.set_aside_items = await latest_items(session, project_id, _ITEMS_SHOWN) if health.set_aside else []
    return health
