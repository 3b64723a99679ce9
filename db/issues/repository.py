"""Statements on a project's repository."""

from sqlalchemy import delete
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.repositories import RepositoryRow
from domain.issues.repository import Repository


async def read_repository(session: Session, project_id: int) -> Repository | None:
    row = (await session.exec(select(RepositoryRow).where(in_project(RepositoryRow, project_id)))).first()
    return None if row is None else Repository.model_validate(row, from_attributes=True)


async def write_repository(session: Session, project_id: int, repository: Repository | None) -> None:
    if repository is None:
        await session.exec(delete(RepositoryRow).where(in_project(RepositoryRow, project_id)))
        return
    added = insert(RepositoryRow).values(project_id=project_id, **dict(repository))
    await session.exec(added.on_conflict_do_update(index_elements=["project_id"], set_=dict(repository)))
