from uuid import UUID

from sqlalchemy import delete, func, insert
from sqlmodel import col, select

from db.core.keyset import in_keyset
from db.core.scope import in_project
from db.core.session import Session
from db.tables.audit import AuditRow
from domain.access.audit import AuditEntry
from domain.common.identifiers import new_id
from domain.common.paging import Keyset


async def add_entry(session: Session, project_id: int, by: str, action: str, target: str = "") -> UUID:
    id = new_id()
    # The clock moves within a transaction, which keeps its entries in order.
    row = insert(AuditRow).values(project_id=project_id, id=id, created_at=func.clock_timestamp())
    await session.exec(row.values(actor=by, action=action, target=target))
    return id


async def has_entry(session: Session, project_id: int, action: str, target: str) -> bool:
    query = select(AuditRow.id).where(in_project(AuditRow, project_id)).filter_by(action=action, target=target)
    return (await session.exec(query.limit(1))).first() is not None


async def drop_entry(session: Session, project_id: int, id: UUID) -> None:
    await session.exec(delete(AuditRow).where(in_project(AuditRow, project_id), col(AuditRow.id) == id))


async def newest_entries(session: Session, project_id: int, keyset: Keyset) -> list[AuditEntry]:
    query = in_keyset(
        select(AuditRow).where(in_project(AuditRow, project_id)), [AuditRow.created_at, AuditRow.id], keyset
    )
    return [
        AuditEntry(id=row.id, at=row.created_at, by=row.actor, action=row.action, target=row.target)
        for row in await session.exec(query)
    ]
