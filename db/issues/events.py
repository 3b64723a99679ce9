"""Read issues' events from the project's log."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, Column, ColumnElement, Select, cast, func, literal_column, or_, select, true
from sqlalchemy.dialects.postgresql import array
from sqlalchemy.sql.visitors import replacement_traverse
from sqlmodel import col

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.events import LogSlice, log_state_query
from db.feedback.positions import STAMP_SQL
from db.issues.activity import SNAPSHOT_COLUMNS
from db.issues.expressions import in_ids, with_ids
from db.issues.read import get_issues, matching
from db.tables.events import EventHeadRow, EventRow
from db.tables.issues import IssueRow
from domain.feedback.events import LogState, Position
from domain.issues.activity import IssueEvent, IssueEventKind
from domain.issues.models import IssueFilter

_REMOVALS = (IssueEventKind.MERGED, IssueEventKind.DELETED)
_EVERY_ISSUE = IssueFilter.parse({})
# This keeps a statement within the server's limit on parameters.
_FILTERS_PER_STATEMENT = 50


async def read_issue_log(
    session: Session, project_id: int, after: int, filters: Sequence[IssueFilter], limit: int
) -> LogSlice[IssueEvent]:
    """Read up to `limit` events, and match them against every filter. A removal passes all of them."""
    state, rows = await _read_rows(session, project_id, after, limit)
    ids = {row.issue_id for row in rows if row.kind not in _REMOVALS}
    found = await get_issues(session, project_id, ids) if ids else {}
    issues = {id: issue for id, issue in found.items() if issue.id == id}
    events = [
        IssueEvent(
            seq=row.seq,
            cursor=Position(state.epoch, row.seq, row.stamp).cursor(project_id),
            kind=IssueEventKind(row.kind),
            issue_id=row.issue_id,
            issue=None if row.kind in _REMOVALS else issues.get(row.issue_id),
            merged_into=row.merged_into,
        )
        for row in rows
    ]
    narrowing = [filter for filter in filters if filter != _EVERY_ISSUE]
    matches: dict[IssueFilter, set[int]] = {filter: set() for filter in narrowing}
    for start in range(0, len(narrowing) if issues else 0, _FILTERS_PER_STATEMENT):
        matches |= await _match(session, project_id, events, narrowing[start : start + _FILTERS_PER_STATEMENT])
    selected = [
        events if seqs is None else [event for event in events if event.kind in _REMOVALS or event.seq in seqs]
        for seqs in map(matches.get, filters)
    ]
    return LogSlice(
        state,
        through=Position(state.epoch, rows[-1].seq, rows[-1].stamp) if len(rows) == limit else state.head,
        selected=selected,
        has_deletion=any(event.kind is IssueEventKind.DELETED for event in events),
        size=sum(len(issue.model_dump_json()) for issue in issues.values()),
    )


async def _read_rows(session: Session, project_id: int, after: int, limit: int) -> tuple[LogState, list[Any]]:
    """Read the log's state and its next events in one snapshot."""
    seq, merged_into = col(EventRow.seq), _value_in(EventRow.issue_after, IssueRow.merged_into).label("merged_into")
    wanted = in_project(EventRow, project_id) & col(EventRow.issue_id).is_not(None) & (seq > after)
    stamp = literal_column(STAMP_SQL, BigInteger).label("stamp")
    events = select(seq, stamp, col(EventRow.kind), col(EventRow.issue_id), merged_into).where(wanted)
    first = events.order_by(seq).limit(limit).subquery()
    query = log_state_query(project_id).add_columns(first).outerjoin_from(EventHeadRow, first, true())
    rows = (await session.exec(query.order_by(first.c.seq))).all()
    return LogState(*rows[0][:4]), [row for row in rows if row.seq is not None]


async def _match(
    session: Session, project_id: int, events: Sequence[IssueEvent], filters: Sequence[IssueFilter]
) -> dict[IssueFilter, set[int]]:
    """Return, for each filter, the events before or after which the issue matched it."""
    conditions = [await matching(session, project_id, filter) for filter in filters]
    either = [or_(_as_in(EventRow.issue_before, each), _as_in(EventRow.issue_after, each)) for each in conditions]
    query: Select[int, Any] = select(col(EventRow.seq), func.array_positions(array(either), True)).where(
        in_project(EventRow, project_id),
        in_ids(EventRow.seq, (event.seq for event in events)),
        with_ids(IssueRow, project_id, {event.issue_id for event in events}),
        col(IssueRow.id) == EventRow.issue_id,
    )
    matches: dict[IssueFilter, set[int]] = {filter: set() for filter in filters}
    for seq, numbers in await session.execute(query):
        for number in numbers:
            matches[filters[number - 1]].add(seq)
    return matches


def _as_in(snapshot: Any, condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Make a condition on an issue read the columns that an event keeps from that event's snapshot."""

    def replace(element: Any, **_: Any) -> Any:
        is_issue_column = isinstance(element, Column) and element.table.name == IssueRow.__tablename__
        return _value_in(snapshot, element) if is_issue_column and element.name in SNAPSHOT_COLUMNS else None

    replaced: ColumnElement[bool] = replacement_traverse(condition, {}, replace)
    return replaced


def _value_in(snapshot: Any, column: Any) -> ColumnElement[Any]:
    return cast(snapshot[column.name].astext, column.type)
