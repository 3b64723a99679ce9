"""The issues to which something happened in a week."""

from sqlalchemy import ColumnElement, func
from sqlalchemy.dialects.postgresql import distinct_on
from sqlmodel import col, desc, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.read import get_issues
from db.tables.issues import IssueActivityRow, IssueRow
from domain.feedback.models import Status
from domain.issues.activity import ActivityKind
from domain.weekly import TOP, CountedIssues, Week

Condition = ColumnElement[bool]


def _during(week: Week, moment: object) -> Condition:
    return (col(moment) >= week.start) & (col(moment) < week.end)


def was_new(week: Week) -> Condition:
    return _during(week, IssueRow.first_seen)


def has_regressed(project_id: int, week: Week) -> Condition:
    entry = IssueActivityRow
    entries = select(entry.issue_id).where(in_project(entry, project_id), _during(week, entry.created_at))
    return col(IssueRow.id).in_(entries.where(entry.kind == ActivityKind.REGRESSED))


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
