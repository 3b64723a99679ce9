"""Sorted pages of issues."""

from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Text, asc, cast, desc, func, null, select, true
from sqlmodel import col

from db.core.keyset import in_keyset
from db.core.scope import in_project
from db.core.session import Session
from db.feedback.events import log_state_query
from db.issues.read import ISSUE_COLUMNS, matching
from db.issues.tallies import recent_sessions
from db.tables.events import EventHeadRow
from db.tables.issues import IssueRow
from domain.common.paging import Keyset
from domain.feedback.events import LogState, Position
from domain.issues.models import Issue, IssueFilter, IssueSort

_SORT_COLUMNS: dict[IssueSort, tuple[Any, ...]] = {
    IssueSort.LAST_SEEN_DESC: (IssueRow.last_seen,),
    IssueSort.COUNT_DESC: (IssueRow.count,),
    IssueSort.SESSIONS_DESC: (IssueRow.session_count,),
    IssueSort.USERS_DESC: (IssueRow.user_count,),
    IssueSort.SEVERITY_DESC: (IssueRow.severity_rank, IssueRow.last_seen),
}


class Snapshot(NamedTuple):
    issues: list[Issue]
    # Each issue's sort key. It ends with the issue's number, so that ties never repeat or skip one.
    keys: list[tuple[Any, ...]]
    position: Position
    total: int | None


async def read_page(
    session: Session, project_id: int, filter: IssueFilter, sort: IssueSort, keyset: Keyset, *, with_total: bool = False
) -> Snapshot:
    """Read the issues, their total and the event log's position in one statement, so that they share a snapshot."""
    matches = await matching(session, project_id, filter)
    if with_total and filter.search:
        # A search reads every matching report, so the page and its total share one.
        searched = select(col(IssueRow.id)).where(matches).cte()
        matches = in_project(IssueRow, project_id) & col(IssueRow.id).in_(select(searched.c.id))
    issues = select(*ISSUE_COLUMNS).where(matches)
    if sort is IssueSort.RECENT_SESSIONS_DESC:
        # A join could be planned as a loop that sums all the tallies again for each issue. A jsonb object cannot.
        recent = recent_sessions(project_id).subquery()
        by_issue = select(func.jsonb_object_agg(recent.c.issue_id, recent.c.sessions).label("sessions")).cte()
        sessions = select(by_issue.c.sessions).scalar_subquery().op("->>")(cast(IssueRow.id, Text))
        key: list[Any] = [func.coalesce(cast(sessions, BigInteger), 0), IssueRow.last_seen, IssueRow.number]
    else:
        key = [*_SORT_COLUMNS[sort], IssueRow.number]
    page = in_keyset(
        issues.add_columns(*(part.label(f"key_{n}") for n, part in enumerate(key))), key, keyset
    ).subquery()

    count = select(func.count()).select_from(IssueRow).where(matches).scalar_subquery()
    query: Any = (
        log_state_query(project_id)
        .add_columns(count if with_total else null(), page)
        .outerjoin_from(EventHeadRow, page, true())
        .order_by(*map(asc if keyset.backwards else desc, list(page.c)[-len(key) :]))
    )
    rows = (await session.exec(query)).all()
    *state, total = rows[0][:5]
    found = [row for row in rows if row.id is not None]
    keys = [tuple(row[-len(key) :]) for row in found]
    return Snapshot([Issue(**row._asdict()) for row in found], keys, LogState(*state).head, total)
