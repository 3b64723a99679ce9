from datetime import timedelta
from uuid import UUID

from sqlalchemy import Update, delete, exists, func, update
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from db.alerts.outbox import is_due
from db.core.scope import in_project
from db.core.session import Session
from db.removals import Removed, record_removal
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.keys import ProjectRow
from domain.alerts.models import MAX_MESSAGES_PER_MINUTE, Target


def _count_alerts(project_id: int) -> SelectOfScalar[int]:
    """Return a subquery that correlates with the target of the enclosing statement."""
    return select(func.count()).where(in_project(AlertRow, project_id), AlertRow.target_id == AlertTargetRow.id)


def add_target(session: Session, target: Target) -> None:
    session.add(AlertTargetRow(**target.model_dump()))


async def read_targets(session: Session, project_id: int) -> list[tuple[Target, int]]:
    """Return each of the project's targets with its number of pending alerts."""
    pending = _count_alerts(project_id).where(col(AlertRow.due_at).is_not(None)).scalar_subquery()
    query = select(AlertTargetRow, pending).where(in_project(AlertTargetRow, project_id)).order_by("created_at")
    return [(Target.model_validate(row), count) for row, count in await session.exec(query)]


async def all_targets(session: Session) -> list[Target]:
    return [Target.model_validate(row) for row in await session.exec(select(AlertTargetRow))]


async def remove_target(session: Session, project_id: int, target_id: UUID) -> None:
    statement = delete(AlertTargetRow).where(in_project(AlertTargetRow, project_id)).filter_by(id=target_id)
    if (await session.exec(statement)).rowcount:
        await record_removal(session, Removed.ALERT_TARGET, target_id)


async def lock_target(session: Session, target: Target) -> bool:
    """Lock the row FOR NO KEY UPDATE, or return False if it is already locked."""
    query = select(AlertTargetRow.id).where(in_project(AlertTargetRow, target.project_id)).filter_by(id=target.id)
    return await session.scalar(query.with_for_update(key_share=True, skip_locked=True)) is not None


async def lease_targets(session: Session, lease: timedelta) -> list[tuple[Target, str]]:
    """Lease the targets that have an alert due and are under the rate limit. Return each with its project's name."""
    is_free = (col(AlertTargetRow.leased_until) <= func.now()) & ~col(AlertTargetRow.disabled)
    its_alerts = col(AlertRow.project_id) == AlertTargetRow.project_id, col(AlertRow.target_id) == AlertTargetRow.id
    waiting = select(AlertTargetRow.project_id).where(is_free, exists().where(*its_alerts, is_due()))
    leased: list[tuple[Target, str]] = []
    for project_id in (await session.exec(waiting.distinct().order_by(col(AlertTargetRow.project_id)))).all():
        alerts = _count_alerts(project_id)
        has_due = alerts.with_only_columns(col(AlertRow.id)).where(is_due()).exists()
        recent = alerts.where(col(AlertRow.tried_at) > func.now() - timedelta(minutes=1)).scalar_subquery()
        free = update(AlertTargetRow).where(in_project(AlertTargetRow, project_id), is_free)
        statement = free.where(has_due, recent < MAX_MESSAGES_PER_MINUTE).values(leased_until=func.now() + lease)
        name = (await session.exec(select(ProjectRow.name).filter_by(id=project_id))).one()
        rows = await session.scalars(statement.returning(AlertTargetRow))
        leased += [(Target.model_validate(row), name) for row in rows]
    return leased


async def end_lease(session: Session, target: Target) -> None:
    await session.exec(_update(target).values(leased_until=func.now()))


async def disable_target(session: Session, target: Target) -> None:
    await session.exec(_update(target).values(disabled=True))


async def enable_target(session: Session, target: Target) -> None:
    await session.exec(_update(target).filter_by(disabled=True).values(disabled=False, last_error=None))


def _update(target: Target) -> Update:
    return update(AlertTargetRow).where(in_project(AlertTargetRow, target.project_id)).filter_by(id=target.id)
