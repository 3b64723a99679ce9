from datetime import datetime, timedelta
from uuid import UUID

from sqlalchemy import Update, delete, exists, func, true, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from db.alerts.outbox import add_alert, is_due
from db.core.scope import in_project
from db.core.session import Session
from db.removals import Removed, record_removal
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.keys import ProjectRow
from domain.alerts.models import MAX_MESSAGES_PER_MINUTE, AlertType, Target
from domain.weekly import Week


def _count_alerts(project_id: int) -> SelectOfScalar[int]:
    """Return a subquery that correlates with the target of the enclosing statement."""
    return select(func.count()).where(in_project(AlertRow, project_id), AlertRow.target_id == AlertTargetRow.id)


async def store_target(session: Session, target: Target) -> None:
    values = dict(target) | {"filter": target.stored_filter}
    changed = {name: value for name, value in values.items() if name not in ("project_id", "id")}
    await session.exec(insert(AlertTargetRow).values(values).on_conflict_do_update("alert_targets_pkey", set_=changed))


async def read_targets(session: Session, project_id: int) -> list[Target]:
    query = select(AlertTargetRow).where(in_project(AlertTargetRow, project_id)).order_by("created_at", "name")
    return [Target.model_validate(row) for row in await session.exec(query)]


async def count_waiting(session: Session, project_id: int) -> dict[UUID, int]:
    query = select(AlertRow.target_id, func.count()).where(in_project(AlertRow, project_id))
    rows = await session.exec(query.where(col(AlertRow.due_at).is_not(None)).group_by(col(AlertRow.target_id)))
    return dict(rows.all())


async def all_targets(session: Session, *, summarized_before: datetime | None = None) -> list[Target]:
    is_wanted = col(AlertTargetRow.summarized_at) < summarized_before if summarized_before else true()
    return [Target.model_validate(row) for row in await session.exec(select(AlertTargetRow).where(is_wanted))]


async def remove_targets(session: Session, project_id: int, name: str | None = None) -> bool:
    """Delete the project's target of this name, or all of them. Return whether there was any."""
    statement = delete(AlertTargetRow).where(in_project(AlertTargetRow, project_id))
    statement = statement if name is None else statement.filter_by(name=name)
    removed = (await session.exec(statement.returning(col(AlertTargetRow.id)))).scalars().all()
    for target_id in removed:
        await record_removal(session, Removed.ALERT_TARGET, target_id)
    return bool(removed)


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
    await session.exec(_update(target).filter_by(url=target.url).values(disabled=True))


async def record_test(session: Session, target: Target, error: str | None) -> None:
    arrived = {} if error else {"disabled": False, "last_delivered_at": func.now()}
    await session.exec(_update(target).filter_by(url=target.url).values(last_error=error, **arrived))


async def queue_summary(session: Session, target: Target, week: Week) -> None:
    """Queue the week's summary, unless the target has had it or is newer. Use a transaction.

    Of several processes, only the first to update the target finds its row.
    """
    statement = _update(target).where(col(AlertTargetRow.summarized_at) < week.end).values(summarized_at=week.end)
    if (await session.exec(statement)).rowcount and target.wants(AlertType.SUMMARY_WEEKLY):
        about = {"environment": target.filter.environment, "week": week.start.date()}
        await add_alert(session, target, AlertType.SUMMARY_WEEKLY, **about)


def _update(target: Target) -> Update:
    return update(AlertTargetRow).where(in_project(AlertTargetRow, target.project_id)).filter_by(id=target.id)
