"""The items that background jobs have set aside."""

from collections.abc import Iterable
from datetime import timedelta
from time import monotonic
from typing import Any

from sqlalchemy import ColumnElement, Text, case, cast, delete, exists, func, literal_column, true
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.billing import MeterOutboxRow
from db.tables.feedback import FeedbackRow
from db.tables.issues import HAS_PENDING_CHANGE, IssueRow, PatternRow
from db.tables.merges import IssueMergeRow, MergeSuggestionRow
from db.tables.set_aside import SetAsideRow
from domain.jobs import Job, SetAsideItem

_STARTED = monotonic()
_FIRST_RETRY, _MAX_DOUBLINGS = timedelta(minutes=1), 10


def _in_same_project(table: Any, *conditions: Any) -> ColumnElement[bool]:
    return exists().where(table.project_id == SetAsideRow.project_id, *conditions)


def _item(table: Any, *still_needs_the_job: Any) -> ColumnElement[bool]:
    return _in_same_project(table, table.id == cast(SetAsideRow.item_id, table.id.type), *still_needs_the_job)


_ITS_ISSUE = (IssueRow.project_id == FeedbackRow.project_id, IssueRow.id == FeedbackRow.issue_id)
# Whether a row's item still exists and waits for its job. A job that is not listed has items that are never deleted.
_IS_WAITING = case(
    {
        Job.GROUPING.value: _item(FeedbackRow),
        Job.PATTERN_REFRESH.value: _item(PatternRow),
        Job.ISSUE_CHANGE.value: _item(IssueRow, literal_column(f"({HAS_PENDING_CHANGE})")),
        Job.STATUS_PROPAGATION.value: _item(FeedbackRow, *_ITS_ISSUE, col(IssueRow.passing_status).is_not(None)),
        Job.MERGE.value: _item(FeedbackRow, *_ITS_ISSUE, col(IssueRow.merged_into).is_not(None)),
        Job.UNMERGE.value: _in_same_project(IssueMergeRow, col(IssueMergeRow.undoing)),
        Job.JUDGE.value: _in_same_project(MergeSuggestionRow, col(MergeSuggestionRow.judge_at).is_not(None)),
        Job.RETENTION.value: _item(FeedbackRow),
        Job.ALERT_DELIVERY.value: _item(AlertRow, col(AlertRow.due_at).is_not(None)),
        Job.ALERT_DIGEST.value: _item(AlertTargetRow),
        Job.SPIKE_DETECTION.value: _item(AlertTargetRow),
        Job.USAGE_REPORT.value: _item(MeterOutboxRow, col(MeterOutboxRow.sent_at).is_(None)),
    },
    value=SetAsideRow.job,
    else_=true(),
)


def not_set_aside_sql(job: Job, id: str) -> str:
    """Return a condition for hand-written SQL, which must pass the parameter `project`."""
    return f"{id}::text NOT IN (SELECT item_id FROM set_aside_items WHERE project_id = {PROJECT_SQL} AND job = '{job}')"


def _of_job(project_id: int, job: Job) -> ColumnElement[bool]:
    return in_project(SetAsideRow, project_id) & (col(SetAsideRow.job) == job.value)


def _is_due() -> ColumnElement[bool]:
    """An item is also due if it last failed before this process started, since an upgrade may have mended it."""
    started = func.now() - timedelta(seconds=monotonic() - _STARTED)
    return (col(SetAsideRow.retry_at) <= func.now()) | (col(SetAsideRow.failed_at) < started)


def may_be_tried(job: Job, table: Any) -> ColumnElement[bool]:
    """Return the condition that a row of the table is not set aside, or is due for its retry."""
    is_item = (SetAsideRow.project_id == table.project_id) & (SetAsideRow.item_id == cast(table.id, Text))
    return ~exists().where(is_item, col(SetAsideRow.job) == job.value, ~_is_due()).correlate(table)


async def find_among(session: Session, project_id: int, job: Job, ids: Iterable[str]) -> dict[str, bool]:
    """Map those of the ids that are set aside to whether they are due for a retry."""
    query = select(SetAsideRow.item_id, _is_due())
    return dict((await session.exec(query.where(_of_job(project_id, job), in_ids(SetAsideRow.item_id, ids)))).all())


async def find_due(session: Session, job: Job, limit: int) -> list[tuple[int, str]]:
    """Return the project and the id of items that are due for a retry, in every project."""
    query = select(SetAsideRow.project_id, SetAsideRow.item_id).where(SetAsideRow.job == job.value, _is_due())
    return list(await session.exec(query.order_by(col(SetAsideRow.retry_at)).limit(limit)))


async def record_failure(session: Session, project_id: int, job: Job, id: str, cause: str) -> None:
    """Set the item aside. Each further failure doubles the wait for its retry."""
    row = {"project_id": project_id, "job": job.value, "item_id": id, "cause": cause}
    wait = func.power(2, func.least(SetAsideRow.attempts, _MAX_DOUBLINGS)).op("*")(_FIRST_RETRY)
    again = {
        "cause": cause,
        "attempts": SetAsideRow.attempts + 1,
        "failed_at": func.now(),
        "retry_at": func.now() + wait,
    }
    statement = insert(SetAsideRow).values(**row, retry_at=func.now() + _FIRST_RETRY)
    await session.exec(statement.on_conflict_do_update(index_elements=["project_id", "job", "item_id"], set_=again))


async def record_success(session: Session, project_id: int, job: Job, id: str) -> None:
    await session.exec(delete(SetAsideRow).where(_of_job(project_id, job), col(SetAsideRow.item_id) == id))


async def delete_obsolete(session: Session) -> None:
    await session.exec(delete(SetAsideRow).where(~_IS_WAITING))


async def count_by_job(session: Session, project_id: int | None) -> dict[str, int]:
    """Count one project's items, or those of all."""
    query = select(SetAsideRow.job, func.count()).where(_IS_WAITING).group_by(col(SetAsideRow.job))
    return dict(
        (await session.exec(query if project_id is None else query.where(in_project(SetAsideRow, project_id)))).all()
    )


async def latest_items(session: Session, project_id: int, limit: int) -> list[SetAsideItem]:
    query = select(SetAsideRow).where(in_project(SetAsideRow, project_id), _IS_WAITING)
    rows = await session.exec(query.order_by(col(SetAsideRow.failed_at).desc()).limit(limit))
    return [SetAsideItem.model_validate(row) for row in rows]
