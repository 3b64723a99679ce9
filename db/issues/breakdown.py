"""Counting issues by one field."""

from typing import Any

from sqlalchemy import func
from sqlmodel import col, select

from db.core.session import Session
from db.issues.read import matching
from db.issues.tallies import of_kind
from db.tables.issues import IssueRow, IssueTallyRow
from domain.feedback.breakdown import Bucket
from domain.issues.breakdown import IssueBreakdownQuery, IssueDimension

_TALLY_KINDS = {
    IssueDimension.RELEASE: "release",
    IssueDimension.CLIENT_TYPE: "client",
    IssueDimension.ENVIRONMENT: "environment",
}


async def count_issues_by(session: Session, project_id: int, query: IssueBreakdownQuery) -> list[Bucket]:
    """Return the largest buckets. An issue counts under each release, client or environment that has reported it."""
    kind = _TALLY_KINDS.get(query.by)
    column: Any = col(IssueTallyRow.value) if kind else getattr(IssueRow, query.by)
    if query.by is IssueDimension.TOOL_NAME:
        column = func.bare_tool_name(column)
    counts = select(column, func.count()).select_from(IssueRow).where(await matching(session, project_id, query))
    if kind:
        counts = counts.join(IssueTallyRow, of_kind(project_id, kind) & (col(IssueTallyRow.issue_id) == IssueRow.id))
    rows = await session.exec(counts.group_by(column).order_by(func.count().desc(), column).limit(query.first))
    return [Bucket(value=value, count=count) for value, count in rows]
