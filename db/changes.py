"""The record of bulk changes."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import ColumnElement, case, func, tuple_
from sqlmodel import col, delete, desc, insert, select, update

from db.core.scope import in_project
from db.core.session import Session
from db.tables.changes import ChangeRow, IssueStateRow
from db.tables.feedback import StatusChangeRow
from domain.changes import MAX_LISTED_CHANGES, UNDO_LIFETIME, Change, ChangeSubject, Edit


async def start_change(
    session: Session, project_id: int, change_id: UUID, subject: ChangeSubject, edit: Edit, by: str
) -> None:
    row = insert(ChangeRow).values(project_id=project_id, id=change_id, subject=subject, changed_by=by)
    await session.exec(row.values(edit._asdict()))


async def mark_undone(session: Session, project_id: int, change_id: UUID) -> None:
    statement = update(ChangeRow).where(in_project(ChangeRow, project_id)).filter_by(id=change_id)
    await session.exec(statement.values(undone=True))


async def count_changed(session: Session, project_id: int, change_id: UUID, count: int) -> None:
    statement = update(ChangeRow).where(in_project(ChangeRow, project_id)).filter_by(id=change_id)
    await session.exec(statement.values(changed=ChangeRow.changed + count))


async def read_changes(session: Session, project_id: int, change_id: UUID | None = None) -> list[Change]:
    """Return the changes that can still be undone: the one with this id, or the newest that changed anything."""
    query = select(ChangeRow, _example_id(project_id)).where(
        in_project(ChangeRow, project_id),
        col(ChangeRow.created_at) > func.now() - UNDO_LIFETIME,
        ChangeRow.changed > 0 if change_id is None else ChangeRow.id == change_id,
    )
    rows = await session.exec(query.order_by(desc(ChangeRow.created_at)).limit(MAX_LISTED_CHANGES))
    return [Change(**row.model_dump(), by=row.changed_by, at=row.created_at, example_id=id) for row, id in rows]


def _example_id(project_id: int) -> ColumnElement[Any]:
    report = select(StatusChangeRow.feedback_id).where(
        in_project(StatusChangeRow, project_id), StatusChangeRow.change_id == ChangeRow.id
    )
    issue = select(IssueStateRow.issue_id).where(
        in_project(IssueStateRow, project_id),
        IssueStateRow.change_id == ChangeRow.id,
        IssueStateRow.activity_after != IssueStateRow.activity_before,
    )
    is_of_reports = col(ChangeRow.subject) == ChangeSubject.REPORTS
    return case((is_of_reports, report.limit(1).scalar_subquery()), else_=issue.limit(1).scalar_subquery())


async def prune_changes(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Delete up to `limit` rows of expired changes."""
    pruned = 0
    for table, key in ((IssueStateRow, ("change_id", "issue_id")), (ChangeRow, ("id",))):
        columns, own = [getattr(table, name) for name in key], in_project(table, project_id)
        expired = select(*columns).where(own, col(table.created_at) < func.now() - lifetime).limit(limit - pruned)
        pruned += (await session.exec(delete(table).where(own, tuple_(*columns).in_(expired)))).rowcount
    return pruned
