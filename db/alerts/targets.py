from uuid import UUID

from sqlalchemy import delete, func
from sqlmodel import col, select

from db.core.session import Session
from db.tables.alerts import AlertRow, AlertTargetRow
from domain.alerts.models import Target


def add_target(session: Session, target: Target) -> None:
    session.add(AlertTargetRow(**target.model_dump()))


async def read_targets(session: Session, project_id: int) -> list[tuple[Target, int]]:
    """Each with the number of alerts that are waiting for it."""
    waiting = select(func.count()).where(
        AlertRow.project_id == project_id, AlertRow.target_id == AlertTargetRow.id, col(AlertRow.due_at).is_not(None)
    )
    query = select(AlertTargetRow, waiting.scalar_subquery()).where(AlertTargetRow.project_id == project_id)
    rows = await session.exec(query.order_by(col(AlertTargetRow.created_at)))
    return [(Target.model_validate(row, from_attributes=True), count) for row, count in rows]


async def remove_target(session: Session, project_id: int, target_id: UUID) -> None:
    await session.exec(
        delete(AlertTargetRow).where(col(AlertTargetRow.project_id) == project_id, col(AlertTargetRow.id) == target_id)
    )
