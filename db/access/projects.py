import secrets

from sqlalchemy import func, literal_column, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.session import Session
from db.tables.events import NEW_EPOCH, EventHeadRow
from db.tables.keys import ProjectRow
from domain.access.keys import Project, ProjectUpdate


async def add_project(session: Session, name: str) -> bool:
    """Insert a project and the head of its event log. Return False if the name is taken."""
    hash_key = func.coalesce(select(ProjectRow.hash_key).limit(1).scalar_subquery(), secrets.token_bytes(32))
    statement = insert(ProjectRow).values(name=name, hash_key=hash_key).on_conflict_do_nothing()
    project_id = await session.scalar(statement.returning(col(ProjectRow.id)))
    if project_id is not None:
        await session.exec(insert(EventHeadRow).values(project_id=project_id, epoch=literal_column(NEW_EPOCH)))
    return project_id is not None


async def find_project(session: Session, name: str) -> Project | None:
    row = (await session.exec(select(ProjectRow).filter_by(name=name, deleted_at=None))).first()
    return None if row is None else Project.model_validate(row, from_attributes=True)


async def get_project(session: Session, project_id: int) -> Project:
    return Project.model_validate(await session.get_one(ProjectRow, project_id), from_attributes=True)


async def set_name(session: Session, project_id: int, name: str) -> None:
    await session.exec(update(ProjectRow).filter_by(id=project_id).values(name=name))


async def set_settings(session: Session, project_id: int, settings: ProjectUpdate) -> None:
    if values := settings.model_dump(exclude_unset=True):
        await session.exec(update(ProjectRow).filter_by(id=project_id).values(values))


async def all_projects(session: Session) -> list[Project]:
    rows = await session.exec(select(ProjectRow).filter_by(deleted_at=None).order_by(col(ProjectRow.id)))
    return [Project.model_validate(row, from_attributes=True) for row in rows]


async def lock_keys(session: Session, project_id: int) -> None:
    """Lock the project's row, so that servers which start together create its keys one at a time."""
    await session.get(ProjectRow, project_id, with_for_update={"key_share": True})


async def project_name(session: Session, project_id: int) -> str:
    return (await session.exec(select(ProjectRow.name).filter_by(id=project_id))).one()
