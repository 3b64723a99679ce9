"""The record of bulk changes."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import func, tuple_
from sqlmodel import col, delete, desc, insert, select, update

from db.core.scope import in_project
from db.core.session import Session
from db.tables.changes import ChangeRow, IssueStateRow
from domain.changes import MAX_LISTED_CHANGES, UNDO_LIFETIME, Change, ChangeSubject


async def start_change(session: Session, project_id: int, change_id: UUID, subject: ChangeSubject, by: str) -> None:
    await session.exec(insert(ChangeRow).values(project_id=project_id, id=change_id, subject=subject, changed_by=by))


async def count_changed(session: Session, project_id: int, change_id: UUID, count: int) -> None:
    statement = update(ChangeRow).where(in_project(ChangeRow, project_id)).filter_by(id=change_id)
    await session.exec(statement.values(changed=ChangeRow.changed + count))


async def read_changes(session: Session, project_id: int, change_id: UUID | None = None) -> list[Change]:
    """Return the changes that can still be undone: the one with this id, or the newest that changed anything."""
    query = select(ChangeRow).where(
        in_project(ChangeRow, project_id),
        col(ChangeRow.created_at) > func.now() - UNDO_LIFETIME,
        ChangeRow.changed > 0 if change_id is None else ChangeRow.id == change_id,
    )
    return [
        Change(id=row.id, subject=row.subject, by=row.changed_by, at=row.created_at, changed=row.changed)
        for row in await session.exec(query.order_by(desc(ChangeRow.created_at)).limit(MAX_LISTED_CHANGES))
    ]


async def prune_changes(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Delete up to `limit` rows of expired changes."""
    pruned = 0
    for table, key in ((IssueStateRow, ("change_id", "issue_id")), (ChangeRow, ("id",))):
        columns, own = [getattr(table, name) for name in key], in_project(table, project_id)
        expired = select(*columns).where(own, col(table.created_at) < func.now() - lifetime).limit(limit - pruned)
        pruned += (await session.exec(delete(table).where(own, tuple_(*columns).in_(expired)))).rowcount
    return pruned
