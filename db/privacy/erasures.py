"""The record of erasures."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, func, insert, update
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.erasures import ALL_PROJECTS, ErasureRow
from domain.common.identifiers import new_id
from domain.privacy.erasure import Erasure

# No other process takes an erasure up for this long. If one then does, they only share the work.
_LEASE = timedelta(minutes=10)
_DUE_AT = col(ErasureRow.due_at)


async def record_erasure(session: Session, project_id: int, erasure: Erasure) -> UUID:
    values = {"project_id": project_id, "id": (id := new_id()), "due_at": func.now() + _LEASE}
    await session.exec(insert(ErasureRow).values(values | erasure.model_dump()))
    return id


async def record_erasure_for_all(session: Session, erasure: Erasure) -> None:
    await session.exec(insert(ErasureRow).values(project_id=ALL_PROJECTS, id=new_id(), **erasure.model_dump()))


def _is_due(ignore_leases: bool) -> ColumnElement[bool]:
    return _DUE_AT.is_not(None) if ignore_leases else func.now() >= _DUE_AT


async def projects_with_due_erasures(session: Session, *, ignore_leases: bool) -> list[int]:
    return list(await session.exec(select(ErasureRow.project_id).where(_is_due(ignore_leases)).distinct()))


async def claim_due_erasures(session: Session, project_id: int, *, ignore_leases: bool) -> dict[UUID, Erasure]:
    due = update(ErasureRow).where(in_project(ErasureRow, project_id), _is_due(ignore_leases))
    rows = (await session.exec(due.values(due_at=func.now() + _LEASE).returning(ErasureRow))).scalars()
    return {row.id: Erasure.model_validate(row, from_attributes=True) for row in rows}


async def finish_erasures(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    found = update(ErasureRow).where(in_project(ErasureRow, project_id), col(ErasureRow.id).in_(ids))
    await session.exec(found.values(due_at=None))
