"""The alert outbox."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, case, delete, func, insert, literal, update
from sqlmodel import col, select

from db.core.clock import from_now
from db.core.scope import in_project
from db.core.session import Session
from db.set_aside import may_be_tried
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.issues import IssueRow
from domain.alerts.models import MAX_MESSAGES_PER_MINUTE, MAX_RETRY_AGE, Alert, AlertType, Envelope, Target
from domain.common.identifiers import new_id
from domain.jobs import Job

_MAX_DIGEST_SIZE = 1000
_RETENTION = timedelta(days=30)


async def targets_to_alert(session: Session, project_id: int) -> list[Target]:
    """Return the project's targets, and keep them from being deleted before the transaction has queued its alerts."""
    query = select(AlertTargetRow).where(in_project(AlertTargetRow, project_id))
    return [Target.model_validate(row) for row in await session.exec(query.with_for_update(read=True, key_share=True))]


async def add_alert(session: Session, target: Target, type: AlertType, **about: object) -> None:
    row = {"project_id": target.project_id, "id": new_id(), "target_id": target.id, "kind": type.value}
    await session.exec(insert(AlertRow).values(**row, **about, due_at=func.now()))


async def prune_alerts(session: Session, target: Target) -> None:
    """Delete old alerts. A held one stays as long as its issue, which a later report may bring to match the rule."""
    issue = select(IssueRow.id).where(in_project(IssueRow, target.project_id), IssueRow.id == AlertRow.issue_id)
    old = delete(AlertRow).where(_for_target(target), col(AlertRow.created_at) < func.now() - _RETENTION)
    await session.exec(old.where(~(col(AlertRow.held) & issue.exists())))


async def collapse_backlog(session: Session, target: Target) -> None:
    """Replace the untried alerts with a digest if they exceed the rate limit. The caller must hold the lease."""
    untried = select(AlertRow.id).where(
        _for_target(target), AlertRow.attempts == 0, col(AlertRow.issue_id).is_not(None)
    )
    backlog = untried.where(col(AlertRow.due_at).is_not(None)).order_by("due_at").limit(_MAX_DIGEST_SIZE).cte()
    is_over_limit = select(func.count(backlog.c.id)).scalar_subquery() > MAX_MESSAGES_PER_MINUTE
    digest_id = new_id()
    members = update(AlertRow).where(in_project(AlertRow, target.project_id), col(AlertRow.id).in_(backlog.select()))
    moved = members.where(is_over_limit).values(due_at=None, digest_id=digest_id).returning(col(AlertRow.id)).cte()
    row = select(literal(target.project_id), literal(target.id), literal(Envelope.DIGEST.value), literal(digest_id))
    digest = row.add_columns(func.now()).where(moved.select().exists())
    await session.exec(insert(AlertRow).from_select(["project_id", "target_id", "kind", "id", "due_at"], digest))


def is_due() -> ColumnElement[bool]:
    return (col(AlertRow.due_at) <= func.now()) & may_be_tried(Job.ALERT_DELIVERY, AlertRow)


async def next_alert(session: Session, target: Target) -> AlertRow | None:
    query = select(AlertRow).where(_for_target(target), is_due()).order_by("due_at").limit(1)
    return (await session.exec(query)).first()


async def digest_members(session: Session, project_id: int, digest_id: UUID) -> list[Alert]:
    query = select(AlertRow).where(in_project(AlertRow, project_id), AlertRow.digest_id == digest_id)
    return [Alert.model_validate(row) for row in await session.exec(query.order_by("created_at"))]


async def record_attempt(
    session: Session, target: Target, alert: Alert, error: str | None, retry_in: timedelta | None, pause: timedelta
) -> None:
    """Record the result, and end the lease after `pause`. An alert with no `retry_in`, or too old, is finished."""
    leased = update(AlertTargetRow).where(in_project(AlertTargetRow, target.project_id)).filter_by(id=target.id)
    result = {"last_error": error} if error else {"last_error": None, "last_delivered_at": func.now()}
    released = leased.values(leased_until=func.now() + pause, **result).returning(col(AlertTargetRow.id)).cte()
    due_at = retry_in and case((col(AlertRow.created_at) > from_now(-MAX_RETRY_AGE), from_now(retry_in)))
    # Reading the CTE locks the target before the alert, in the same order as a cascading delete.
    statement = update(AlertRow).filter_by(id=alert.id, target_id=released.select().scalar_subquery())
    statement = statement.values(attempts=AlertRow.attempts + 1, tried_at=func.now(), due_at=due_at)
    await session.exec(statement.where(in_project(AlertRow, target.project_id)))


async def drop_alert(session: Session, target: Target, alert: Alert) -> None:
    """Finish an alert that has nothing left to say, without counting it as a message."""
    await session.exec(update(AlertRow).where(_for_target(target)).filter_by(id=alert.id).values(due_at=None))


def _for_target(target: Target) -> ColumnElement[bool]:
    return in_project(AlertRow, target.project_id) & (AlertRow.target_id == target.id)
