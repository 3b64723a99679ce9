"""The judge's queue, which is the table of suggestions, and its daily budget."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Date, case, cast, exists, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, desc, select

from db.core.clock import from_now
from db.core.scope import in_project
from db.core.session import Session
from db.tables.feedback import FeedbackRow
from db.tables.merges import JudgeUsageRow, MergeSuggestionRow

MAX_ATTEMPTS = 3
# Longer than a call may take, so that no two workers ask about one issue.
_RETRY_AFTER = timedelta(minutes=15)

_IS_DUE = col(MergeSuggestionRow.judge_at) <= func.now()
_TODAY = cast(func.timezone("UTC", func.now()), Date)


async def projects_to_judge(session: Session, daily_limit: int) -> Sequence[int]:
    """Return the projects with a suggestion that is due, or none if today's questions have all been asked."""
    is_spent = exists().where(col(JudgeUsageRow.day) == _TODAY, col(JudgeUsageRow.questions) >= daily_limit)
    return (await session.exec(select(MergeSuggestionRow.project_id).where(_IS_DUE, ~is_spent).distinct())).all()


async def next_to_judge(session: Session, project_id: int) -> UUID | None:
    """Return the newer issue of the best suggestion that is due."""
    row = MergeSuggestionRow
    query = select(row.issue_id).where(in_project(row, project_id), _IS_DUE, row.score >= 0)
    return (await session.exec(query.order_by(desc(row.score)).limit(1))).first()


async def first_report_ids(session: Session, project_id: int, issue_id: UUID, limit: int) -> Sequence[UUID]:
    query = select(FeedbackRow.id).where(in_project(FeedbackRow, project_id), FeedbackRow.issue_id == issue_id)
    return (await session.exec(query.order_by(col(FeedbackRow.created_at), col(FeedbackRow.seq)).limit(limit))).all()


async def postpone(session: Session, project_id: int, issue_id: UUID, *, retry: bool) -> None:
    """Count an attempt on the issue's suggestions, and make them due again later if they have any left."""
    row = MergeSuggestionRow
    later = case((col(row.attempts) + 1 < MAX_ATTEMPTS, from_now(_RETRY_AFTER)))
    statement = update(row).where(in_project(row, project_id), col(row.issue_id) == issue_id)
    await session.exec(statement.values(attempts=row.attempts + 1, judge_at=later if retry else None))


async def spend_question(session: Session, daily_limit: int) -> bool:
    """Count one question, or return False if today's have all been asked."""
    row = JudgeUsageRow
    counted = insert(row).values(day=_TODAY, questions=1)
    counted = counted.on_conflict_do_update(
        index_elements=["day"], set_={"questions": row.questions + 1}, where=col(row.questions) < daily_limit
    )
    return (await session.exec(counted.returning(col(row.questions)))).first() is not None
