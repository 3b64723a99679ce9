"""The issues to which something happened in a week."""

from datetime import datetime

from sqlalchemy import ColumnElement, func, true
from sqlalchemy.dialects.postgresql import distinct_on
from sqlmodel import col, desc, select
from sqlmodel.sql.expression import SelectOfScalar

from db.core.scope import in_project
from db.core.session import Session
from db.issues.read import get_issues
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueActivityRow, IssueRow
from domain.feedback.models import Status
from domain.issues.activity import ActivityKind
from domain.weekly import TOP, CountedIssues, Environments, Week

Condition = ColumnElement[bool]


def _during(week: Week, moment: object) -> Condition:
    return (col(moment) >= week.start) & (col(moment) < week.end)


def _reports(project_id: int, environments: Environments) -> SelectOfScalar[datetime]:
    """Select when the enclosing statement's issue was reported from these environments."""
    environment = func.coalesce(FeedbackRow.environment, "")
    query = select(FeedbackRow.created_at).where(
        in_project(FeedbackRow, project_id), FeedbackRow.issue_id == IssueRow.id
    )
    query = query.where(FeedbackRow.environment == environments.only) if environments.only else query
    return query.where(environment.not_in(environments.excluded)).correlate(IssueRow)


def is_in(project_id: int, environments: Environments) -> Condition:
    return _reports(project_id, environments).exists() if environments.excluded else true()


def was_new(project_id: int, week: Week, environments: Environments) -> Condition:
    if environments.are_all:
        return _during(week, IssueRow.first_seen)
    first = _reports(project_id, environments).order_by(col(FeedbackRow.created_at)).limit(1).scalar_subquery()
    is_possible = (col(IssueRow.first_seen) < week.end) & (col(IssueRow.last_seen) >= week.start)
    return is_possible & (func.date_bin(week.end - week.start, first, week.start) == week.start)


def has_regressed(project_id: int, week: Week, environments: Environments) -> Condition:
    """An issue is reopened for all environments, but is back only in those that reported it in that week."""
    entry = IssueActivityRow
    entries = select(entry.issue_id).where(in_project(entry, project_id), _during(week, entry.created_at))
    reported = _reports(project_id, environments).where(_during(week, FeedbackRow.created_at)).offset(0).exists()
    is_reopened = col(IssueRow.id).in_(entries.where(entry.kind == ActivityKind.REGRESSED))
    return is_reopened if environments.are_all else is_reopened & reported


def was_resolved(project_id: int, week: Week) -> Condition:
    """Whether the week's last change of the issue's status resolved it."""
    entry = IssueActivityRow
    last = (
        select(entry.issue_id, entry.text)
        .where(in_project(entry, project_id), _during(week, entry.created_at))
        .where(col(entry.kind).in_([ActivityKind.STATUS, ActivityKind.REGRESSED]))
        .ext(distinct_on(col(entry.issue_id)))
        .order_by(col(entry.issue_id), desc(entry.id))
        .subquery()
    )
    return col(IssueRow.id).in_(select(last.c.issue_id).where(last.c.text == Status.RESOLVED))


async def count_issues(session: Session, project_id: int, condition: Condition) -> CountedIssues:
    query = select(IssueRow.id, func.count().over()).where(condition)
    rows = (await session.exec(query.order_by(desc(IssueRow.session_count), desc(IssueRow.number)).limit(TOP))).all()
    issues = await get_issues(session, project_id, [id for id, _ in rows])
    return CountedIssues(count=rows[0][1] if rows else 0, issues=[issues[id] for id, _ in rows if id in issues])
