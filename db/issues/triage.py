"""Statements for the owner's changes to issues. A caller that writes must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import func, literal_column, or_, update
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.activity import record_changes
from db.issues.expressions import with_ids
from db.issues.statuses import NO_PENDING_STATUS, status_columns
from db.issues.titles import derive_titles
from db.tables.issues import HAS_PENDING_CHANGE, IssueRow
from domain.feedback.models import UNRESOLVED
from domain.issues.activity import ActivityKind, IssueChange
from domain.issues.models import Issue, IssueFields


class PendingChange(NamedTuple):
    """A merge or a new status that has not yet been applied to all of an issue's reports."""

    id: UUID
    merged_into: UUID | None
    passing_status: str | None
    passing_through: int | None
    passing_by: str | None
    passing_from: int | None
    status_change_id: UUID | None


async def change_issues(
    session: Session,
    project_id: int,
    issues: Collection[Issue],
    fields: IssueFields,
    *,
    last_seq: int,
    by: str,
    change_id: UUID | None = None,
) -> list[UUID]:
    """Update the issues, and return those that changed. A status also becomes a `PendingChange` for their reports."""
    changes = []
    alike = defaultdict[tuple[bool, tuple[tuple[str, Any], ...]], list[UUID]](list)
    for issue in issues:
        differences = fields.differences(issue)
        alike[issue.status in UNRESOLVED, tuple(differences.items())].append(issue.id)
        if differences:
            changes.append(describe_change(issue, differences))

    for (was_open, changed), ids in alike.items():
        columns = dict(changed)
        if status := columns.get("status"):
            columns |= status_columns(status, last_seq)
            if status in UNRESOLVED and not was_open:
                columns |= {
                    "passing_from": func.coalesce(IssueRow.closed_seq, IssueRow.passing_from),
                    "closed_seq": None,
                }
        if fields.status is not None:
            columns |= {"passing_status": fields.status, "passing_through": last_seq, "passing_by": by}
            columns |= {"auto_closed_seq": None, "status_change_id": change_id}
        if columns.get("title"):
            columns["title_source"] = None
        elif "title" in columns:
            del columns["title"]
            await derive_titles(session, project_id, ids)
        if columns:
            await session.exec(update(IssueRow).where(with_ids(IssueRow, project_id, ids)).values(columns))
    await record_changes(session, project_id, changes, by)
    return [change.issue_id for change in changes]


def describe_change(before: Issue, differences: Mapping[str, Any]) -> IssueChange:
    activity = [(ActivityKind(name), _activity_text(value)) for name, value in differences.items()]
    return IssueChange(before.id, activity=activity, before=dict(before))


def _activity_text(value: str | tuple[str, ...] | None) -> str | None:
    return ("\n".join(value) if isinstance(value, tuple) else value) or None


async def find_pending_changes(session: Session, project_id: int, issue_id: UUID | None = None) -> list[PendingChange]:
    """Return the project's pending changes, or only those of one issue and of the issues being merged into it."""
    query = select(*[getattr(IssueRow, name) for name in PendingChange._fields])
    query = query.where(in_project(IssueRow, project_id), literal_column(f"({HAS_PENDING_CHANGE})"))
    if issue_id is not None:
        query = query.where(or_(col(IssueRow.id) == issue_id, col(IssueRow.merged_into) == issue_id))
    return [PendingChange(*row) for row in await session.exec(query)]


async def clear_pending_status(session: Session, project_id: int, change: PendingChange) -> None:
    """Clear the pending status, unless a later one has replaced it."""
    statement = update(IssueRow).where(with_ids(IssueRow, project_id, [change.id])).values(NO_PENDING_STATUS)
    unchanged = statement.filter_by(passing_status=change.passing_status, passing_through=change.passing_through)
    await session.exec(unchanged)
