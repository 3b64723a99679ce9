"""Ranking the issues whose reports ask for something that is not offered."""

from collections.abc import Collection
from uuid import UUID

from sqlalchemy import distinct, func, literal_column
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.filters import literals
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow
from domain.feedback.models import Status, Symptom


async def rank_wishes(
    session: Session, project_id: int, statuses: Collection[Status], environment: str | None, limit: int, offset: int
) -> list[tuple[UUID, int, int]]:
    """Return each issue's id, the number of sessions that asked, and the number of such issues on all pages."""
    # The literal is the condition of a partial index.
    is_wish = col(FeedbackRow.problem_symptom) == literal_column(literals([Symptom.UNSUPPORTED]))
    if environment:
        is_wish &= col(FeedbackRow.environment) == environment
    asked = (
        select(FeedbackRow.issue_id, func.count(distinct(col(FeedbackRow.session_id))).label("sessions"))
        .where(in_project(FeedbackRow, project_id), is_wish)
        .group_by(col(FeedbackRow.issue_id))
        .subquery()
    )
    query = (
        select(IssueRow.id, asked.c.sessions, func.count().over())
        .where(in_project(IssueRow, project_id), IssueRow.id == asked.c.issue_id)
        .where(col(IssueRow.merged_into).is_(None), col(IssueRow.status).in_(statuses))
        .order_by(asked.c.sessions.desc(), col(IssueRow.number).desc())
    )
    return list(await session.exec(query.limit(limit).offset(offset)))
