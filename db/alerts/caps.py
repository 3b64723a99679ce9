"""The daily cap on how many new issues one key's reports may alert on."""

from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from sqlalchemy import update
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow
from db.tables.keys import KeyRow


async def count_against_caps(session: Session, project_id: int, new_issues: Sequence[UUID]) -> set[UUID]:
    """Count each issue against the key of its first report, and return those that are past the key's cap.

    The caller must hold the project lock, which is what keeps the counts exact across processes.
    """
    capped = select(KeyRow).where(in_project(KeyRow, project_id), col(KeyRow.daily_alert_limit).is_not(None))
    if not new_issues or not (keys := (await session.exec(capped)).all()):
        return set()
    first_key = (
        select(FeedbackRow.key_id)
        .where(in_project(FeedbackRow, project_id), FeedbackRow.issue_id == IssueRow.id)
        .order_by(col(FeedbackRow.created_at), col(FeedbackRow.seq))
        .limit(1)
    )
    query = select(IssueRow.id, first_key.scalar_subquery()).where(in_project(IssueRow, project_id))
    key_of = dict((await session.exec(query.where(col(IssueRow.id).in_(new_issues)))).all())

    today, past_cap = datetime.now(UTC).date(), set[UUID]()
    for key in keys:
        if issues := [issue_id for issue_id in new_issues if key_of[issue_id] == key.id]:
            earlier = key.issues_counted if key.counted_on == today else 0
            past_cap.update(issues[max((key.daily_alert_limit or 0) - earlier, 0) :])
            statement = update(KeyRow).where(in_project(KeyRow, project_id)).filter_by(id=key.id)
            await session.exec(statement.values(counted_on=today, issues_counted=earlier + len(issues)))
    return past_cap
