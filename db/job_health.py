"""The lag of background jobs, and the items that they have set aside."""

from sqlalchemy import Interval, func, type_coerce
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.set_aside import count_by_job, latest_items
from db.tables.events import EventHeadRow, EventReaderRow, EventRow
from domain.jobs import JobHealth

_ITEMS_SHOWN = 20

_READ_THROUGH = (
    select(EventReaderRow.read_through)
    .where(EventReaderRow.project_id == EventHeadRow.project_id, EventReaderRow.name == "grouping")
    .correlate(EventHeadRow)
    .scalar_subquery()
)
_NEXT_EVENT_TIME = (
    select(EventRow.created_at)
    .where(EventRow.project_id == EventHeadRow.project_id, col(EventRow.seq) == func.coalesce(_READ_THROUGH, 0) + 1)
    .scalar_subquery()
)
_LAG = select(type_coerce(func.now() - func.min(_NEXT_EVENT_TIME), Interval)).select_from(EventHeadRow)


async def read_job_health(session: Session, project_id: int | None, *, with_items: bool = False) -> JobHealth:
    """Read one project's state, or the worst lag and the total counts of all projects."""
    lag = await session.scalar(_LAG if project_id is None else _LAG.where(in_project(EventHeadRow, project_id)))
    seconds = max(round(lag.total_seconds(), 1), 0) if lag else 0
    health = JobHealth(grouping_lag_seconds=seconds, set_aside=await count_by_job(session, project_id))
    if with_items and project_id is not None:
        health.set_aside_items = await latest_items(session, project_id, _ITEMS_SHOWN) if health.set_aside else []
    return health
