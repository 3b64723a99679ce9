"""The items that background jobs have set aside."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from time import monotonic
from typing import Any

from sqlalchemy import ColumnElement, Text, case, cast, delete, exists, func, true
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.billing import MeterOutboxRow
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow, PatternRow
from db.tables.merges import IssueMergeRow, MergeSuggestionRow
from db.tables.set_aside import SetAsideRow
from domain.feedback.models import Status
from domain.jobs import Job, SetAsideItem

_STARTED = monotonic()
_FIRST_RETRY, _MAX_DOUBLINGS = timedelta(minutes=1), 10


def _is_waiting(project_id: int) -> ColumnElement[bool]:
    """Whether a row's item still exists and waits for its job. The items of a job not listed are never deleted."""

    def any_row(table: Any, *conditions: Any) -> ColumnElement[bool]:
        return exists().where(in_project(table, project_id), *conditions)

    def item(table: Any, *still_needs_the_job: Any) -> ColumnElement[bool]:
        return any_row(table, table.id == cast(SetAsideRow.item_id, table.id.type), *still_needs_the_job)

    its_issue = (in_project(IssueRow, project_id), IssueRow.id == FeedbackRow.issue_id)
    # The outbox is not sharded, so Citus cannot look it up for each row.
    unsent = select(cast(MeterOutboxRow.id, Text)).where(in_project(MeterOutboxRow, project_id)).filter_by(sent_at=None)
    by_job = {
        Job.GROUPING: item(FeedbackRow),
        Job.PATTERN_REFRESH: item(PatternRow),
        Job.ISSUE_CHANGE: item(IssueRow, col(IssueRow.reports_following)),
        Job.STATUS_PROPAGATION: item(FeedbackRow, *its_issue, col(IssueRow.reports_following)),
        Job.MERGE: item(FeedbackRow, *its_issue, col(IssueRow.merged_into).is_not(None)),
        Job.UNMERGE: any_row(IssueMergeRow, col(IssueMergeRow.undoing)),
        Job.ESCALATION: item(IssueRow, IssueRow.status == Status.DISMISSED),
        Job.JUDGE: any_row(MergeSuggestionRow, col(MergeSuggestionRow.judge_at).is_not(None)),
        Job.RETENTION: item(FeedbackRow),
        Job.ALERT_DELIVERY: item(AlertRow, col(AlertRow.due_at).is_not(None)),
        Job.ALERT_DIGEST: item(AlertTargetRow),
        Job.SPIKE_DETECTION: item(AlertTargetRow),
        Job.USAGE_REPORT: col(SetAsideRow.item_id).in_(unsent),
    }
    return case({job.value: waits for job, waits in by_job.items()}, value=SetAsideRow.job, else_=true())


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


async def find_not_due(session: Session, job: Job) -> Sequence[str]:
    """Return what `may_be_tried` leaves out, in every project, for a table that is not sharded."""
    return (await session.exec(select(SetAsideRow.item_id).where(SetAsideRow.job == job.value, ~_is_due()))).all()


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
    statement = insert(SetAsideRow).values(**row, retry_at=func.now() + _FIRST_RETRY)
    # Citus allows only immutable functions in an upsert, and a sum of times is immutable only in a given time zone.
    now = statement.excluded.failed_at
    wait = func.power(2, func.least(SetAsideRow.attempts, _MAX_DOUBLINGS)).op("*")(_FIRST_RETRY)
    retry_at = func.timezone("UTC", func.timezone("UTC", now) + wait)
    again = {"cause": cause, "attempts": SetAsideRow.attempts + 1, "failed_at": now, "retry_at": retry_at}
    await session.exec(statement.on_conflict_do_update(index_elements=["project_id", "job", "item_id"], set_=again))


async def record_success(session: Session, project_id: int, job: Job, id: str) -> None:
    await session.exec(delete(SetAsideRow).where(_of_job(project_id, job), col(SetAsideRow.item_id) == id))


async def _projects_with_items(session: Session) -> Sequence[int]:
    return (await session.exec(select(SetAsideRow.project_id).distinct())).all()


async def delete_obsolete(session: Session) -> None:
    for project_id in await _projects_with_items(session):
        await session.exec(delete(SetAsideRow).where(in_project(SetAsideRow, project_id), ~_is_waiting(project_id)))


async def count_by_job(session: Session, project_id: int | None) -> dict[str, int]:
    """Count one project's items, or those of all."""
    counts = Counter[str]()
    for each in await _projects_with_items(session) if project_id is None else [project_id]:
        query = select(SetAsideRow.job, func.count()).where(in_project(SetAsideRow, each), _is_waiting(each))
        counts.update(dict((await session.exec(query.group_by(col(SetAsideRow.job)))).all()))
    return dict(counts)


async def latest_items(session: Session, project_id: int, limit: int) -> list[SetAsideItem]:
    query = select(SetAsideRow).where(in_project(SetAsideRow, project_id), _is_waiting(project_id))
    rows = await session.exec(query.order_by(col(SetAsideRow.failed_at).desc()).limit(limit))
    return [SetAsideItem.model_validate(row) for row in rows]
