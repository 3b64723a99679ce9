"""Queries that read issues."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, case, func, true, union
from sqlalchemy.orm import aliased
from sqlmodel import asc, col, desc, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.expressions import in_ids, with_ids
from db.issues.filters import filter_condition
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow, IssueTallyRow, PatternMemberRow
from domain.common.tool_names import well_formed
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.models import Issue, IssueFilter, KnownIssue

ISSUE_COLUMNS = [getattr(IssueRow, name) for name in Issue.model_fields]
_REQUESTED = aliased(IssueRow, name="requested")
_CANDIDATES_FROM_EACH_END = 200


class ExampleCandidate(NamedTuple):
    id: UUID
    pattern_id: int
    text_digest: int
    has_expectation: bool
    has_stack: bool


async def get_issues(session: Session, project_id: int, ids: Collection[UUID]) -> dict[UUID, Issue]:
    """Map each id to its issue. The id of a merged issue maps to the issue that it was merged into."""
    target_id = func.coalesce(_REQUESTED.merged_into, _REQUESTED.id)
    # The limit stops the planner from turning these primary key look-ups into a join.
    target = select(*ISSUE_COLUMNS).where(in_project(IssueRow, project_id), IssueRow.id == target_id).limit(1)
    found = target.lateral()
    query: Any = select(col(_REQUESTED.id).label("requested_id"), found).join_from(_REQUESTED, found, true())
    rows = await session.exec(query.where(with_ids(_REQUESTED, project_id, ids)))
    return {row.requested_id: Issue(**row._asdict()) for row in rows}


async def read_known(session: Session, project_id: int, limit: int) -> list[KnownIssue]:
    """Return the issues that have a public note and are not dismissed, open ones first."""
    # Agents must not be told of a fix once the issue has been reopened, whatever reopened it.
    fix_stands = (col(IssueRow.status) == Status.RESOLVED) | col(IssueRow.closing).is_(None)
    release = case((fix_stands, IssueRow.resolved_in_release)).label("resolved_in_release")
    query: Any = select(IssueRow.id, IssueRow.tool_name, IssueRow.status, IssueRow.public_note).add_columns(release)
    query = query.where(_unmerged(project_id), col(IssueRow.public_note).is_not(None))
    query = query.where(IssueRow.status != Status.DISMISSED)
    order = (col(IssueRow.status).not_in(UNRESOLVED), desc(IssueRow.last_seen))
    rows = await session.exec(query.order_by(*order).limit(limit))
    return [KnownIssue(**row._asdict() | {"tool_name": well_formed(row.tool_name)}) for row in rows]


async def largest_tallies(
    session: Session, project_id: int, issue_id: UUID, kind: str, limit: int
) -> Sequence[tuple[str, int]]:
    """Return the issue's commonest releases, clients or other kind of value, each with its number of reports."""
    query = select(IssueTallyRow.value, IssueTallyRow.reports).where(
        in_project(IssueTallyRow, project_id), IssueTallyRow.issue_id == issue_id, IssueTallyRow.kind == kind
    )
    return (await session.exec(query.order_by(desc(IssueTallyRow.reports), IssueTallyRow.value).limit(limit))).all()


async def count_from_release(session: Session, project_id: int, issue_id: UUID, release: str) -> int:
    query = select(IssueTallyRow.reports).where(in_project(IssueTallyRow, project_id))
    return (await session.exec(query.filter_by(issue_id=issue_id, kind="release", value=release))).first() or 0


async def count_by_day(
    session: Session, project_id: int, ids: Sequence[UUID], since: date
) -> dict[tuple[UUID, date], int]:
    query = (
        select(IssueTallyRow.issue_id, IssueTallyRow.value, IssueTallyRow.reports)
        .where(in_project(IssueTallyRow, project_id), in_ids(IssueTallyRow.issue_id, ids))
        .where(IssueTallyRow.kind == "day", IssueTallyRow.value >= since.isoformat())
    )
    return {(issue_id, date.fromisoformat(day)): count for issue_id, day, count in await session.exec(query)}


async def read_example_candidates(session: Session, project_id: int, issue_id: UUID) -> list[ExampleCandidate]:
    """Return some of the issue's newest reports and some of its oldest, newest first."""
    digest = func.hashtext(func.left(FeedbackRow.description, 2000)).label("digest")
    has_expectation = col(FeedbackRow.expected_value).is_not(None).label("has_expectation")
    reports = (
        select(FeedbackRow.id, FeedbackRow.seq, digest, has_expectation)
        .add_columns(col(FeedbackRow.stack).is_not(None).label("has_stack"))
        .where(in_project(FeedbackRow, project_id), col(FeedbackRow.issue_id) == issue_id)
        .limit(_CANDIDATES_FROM_EACH_END)
    )
    ends = union(*(reports.order_by(by(FeedbackRow.created_at), by(FeedbackRow.seq)) for by in (asc, desc))).subquery()
    pattern_id = select(PatternMemberRow.pattern_id).where(
        in_project(PatternMemberRow, project_id), PatternMemberRow.feedback_id == ends.c.id
    )
    query: Any = select(ends.c.id, pattern_id.scalar_subquery(), ends.c.digest, ends.c.has_expectation)
    query = query.add_columns(ends.c.has_stack)
    return [ExampleCandidate(*row) for row in await session.exec(query.order_by(desc(ends.c.seq)))]


def _unmerged(project_id: int) -> ColumnElement[bool]:
    return in_project(IssueRow, project_id) & col(IssueRow.merged_into).is_(None)


async def matching_ids(
    session: Session, project_id: int, filter: IssueFilter, among: Collection[UUID] | None = None
) -> Sequence[UUID]:
    """Issues that are named in `among` have been chosen already, so they may be mistakes."""
    if among is None:
        matches = await matching(session, project_id, filter)
    else:
        matches = (
            _unmerged(project_id) & in_ids(IssueRow.id, among) & await filter_condition(session, project_id, filter)
        )
    return (await session.exec(select(IssueRow.id).where(matches).order_by(col(IssueRow.id)))).all()


async def matching(session: Session, project_id: int, filter: IssueFilter) -> ColumnElement[bool]:
    matches = _unmerged(project_id) & await filter_condition(session, project_id, filter)
    return matches & ~col(IssueRow.mistake) if filter.hides_mistakes else matches


async def count_unresolved(session: Session, project_id: int) -> tuple[int, datetime | None]:
    """Return the number of unresolved issues that are no mistakes, and when any issue was last reported."""
    unresolved = func.count().filter(col(IssueRow.status).in_(UNRESOLVED), ~col(IssueRow.mistake))
    return (await session.exec(select(unresolved, func.max(IssueRow.last_seen)).where(_unmerged(project_id)))).one()


async def read_oldest(session: Session, project_id: int, filter: IssueFilter) -> Issue | None:
    query: Any = select(*ISSUE_COLUMNS).where(await matching(session, project_id, filter))
    row = (await session.exec(query.order_by(IssueRow.first_seen, IssueRow.id).limit(1))).first()
    return None if row is None else Issue(**row._asdict())
