"""Reading reports by id, and in pages with keyset or offset pagination."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, Generic, NamedTuple
from uuid import UUID

from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.chunks import SIZE_SQL
from db.feedback.columns import KEY_COLUMNS, columns_of
from db.feedback.counts import OF_KIND, counters_query, total_query
from db.feedback.filters import BARE_TOOL, CONTENT_FIELDS, IN_PROJECT, Bindings, can_prepare, filter_sql, where_sql
from db.feedback.positions import LOG_STATE_SQL
from db.tables.feedback import StatusChangeRow
from domain.common.paging import Keyset
from domain.common.tool_names import without_prefix
from domain.feedback.events import Position
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.listing import SortKey
from domain.feedback.models import StatusChange
from domain.feedback.projection import WHOLE, Report, ReportForm

_MAX_MERGED_ROWS = 300
_MAX_CACHED_FILTER_BYTES = 1024

_SORT_COLUMNS = {
    FeedbackSort.CREATED_AT_DESC: ("created_at", "seq"),
    FeedbackSort.CREATED_AT_ASC: ("created_at", "seq"),
    FeedbackSort.SEVERITY_DESC: ("severity_rank", "created_at", "seq"),
}


class Snapshot(NamedTuple, Generic[Report]):
    reports: list[Report]
    position: Position | None
    total: int | None


class Match(NamedTuple):
    id: UUID
    size: int
    key: SortKey


async def get_reports(
    session: Session,
    project_id: int,
    ids: Sequence[UUID],
    projection: ReportForm[Report] = WHOLE,  # type: ignore[assignment]
) -> list[Report]:
    """Return the reports that exist, in any order."""
    columns = columns_of(projection)
    query = f"SELECT {columns.sql} FROM mcp_feedback f WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b)"
    return list(map(columns.to_feedback, await session.fetch_tuples(query, {"project": project_id, "ids": list(ids)})))


async def read_page(
    session: Session,
    project_id: int,
    filter: FeedbackFilter,
    sort: FeedbackSort,
    window: Keyset,
    *,
    with_total: bool = False,
    with_position: bool = False,
    projection: ReportForm[Report] = WHOLE,  # type: ignore[assignment]
) -> Snapshot[Report]:
    """Read the rows, their total and the event log's position in one statement, so that they share a snapshot."""
    compile = _compile_page_cached if _is_common(filter, window) else _compile_page
    query, bindings, to_feedback = compile(project_id, filter, sort, window, with_total, with_position, projection)
    prepare = can_prepare(filter) and (not filter.environment or _needs_merge(filter, sort, window))
    rows = await session.fetch_tuples(query, bindings, prepare=prepare)
    if not (with_total or with_position):
        return Snapshot(list(map(to_feedback, rows)), None, None)
    *position, counted, first_seq = rows[0][:5]
    reports = [] if first_seq is None else [to_feedback(row[5:]) for row in rows]
    return Snapshot(reports, Position(*position), counted)


def _compile_page(
    project_id: int,
    filter: FeedbackFilter,
    sort: FeedbackSort,
    window: Keyset,
    with_total: bool,
    with_position: bool,
    projection: ReportForm[Any],
) -> tuple[str, Bindings, Callable[[Sequence[Any]], Any]]:
    bindings = Bindings(project=project_id)
    build_query = _merged_query if _needs_merge(filter, sort, window) else _window_query
    rows_query = build_query("f.*", filter, sort, window, bindings)
    # The columns are computed in the outer query, and so only for the rows of the page.
    columns, order = columns_of(projection), _order(sort, window.backwards)
    if not (with_total or with_position):
        return f"SELECT {columns.sql} FROM ({rows_query}) f ORDER BY {order}", bindings, columns.to_feedback
    total = f"({total_query(filter, bindings)})" if with_total else "NULL::bigint"
    query = f"""
        SELECT h.epoch, h.last_seq, h.stamp, {total} AS total, f.seq, {columns.sql}
        FROM ({LOG_STATE_SQL}) h LEFT JOIN ({rows_query}) f ON true ORDER BY {order}
    """
    return query, bindings, columns.to_feedback


_compile_page_cached = lru_cache(maxsize=256)(_compile_page)


def _is_common(filter: FeedbackFilter, window: Keyset) -> bool:
    """Return whether the page's SQL is worth caching. A filter can be as large as a request, so only small ones are."""
    return filter.is_by_kind and not (window.after or window.before) and len(filter.key) <= _MAX_CACHED_FILTER_BYTES


async def read_matches(
    session: Session, project_id: int, filter: FeedbackFilter, window: Keyset, last_seq: int
) -> list[Match]:
    """Return the matches that were added up to event `last_seq`, oldest first, for jobs that work in chunks."""
    bindings = Bindings(project=project_id)
    arrived = f"f.seq <= {bindings.bind(last_seq)}"
    query = _window_query(
        f"f.id, {SIZE_SQL}, {KEY_COLUMNS}", filter, FeedbackSort.CREATED_AT_ASC, window, bindings, arrived
    )
    return [Match(id, size, SortKey(*key)) for id, size, *key in await session.fetch_tuples(query, bindings)]


async def recheck_matches(
    session: Session, project_id: int, ids: Sequence[UUID], filter: FeedbackFilter
) -> dict[UUID, int]:
    """Check reports that have matched the filter once more, and return the `seq` of each that still matches."""
    bindings = Bindings(project=project_id, ids=list(ids))
    changeable = filter.without(*CONTENT_FIELDS)
    # In the select list, the filter cannot make the planner choose another index than the primary key.
    query = f"""
        SELECT f.id, f.seq, {filter_sql(changeable, bindings)} FROM mcp_feedback f
        WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b)
    """
    return {feedback_id: seq for feedback_id, seq, matches in await session.fetch_tuples(query, bindings) if matches}


async def read_histories(
    session: Session, project_id: int, ids: Sequence[UUID]
) -> defaultdict[UUID, list[StatusChange]]:
    query = select(StatusChangeRow).where(
        in_project(StatusChangeRow, project_id), col(StatusChangeRow.feedback_id).in_(ids)
    )
    histories = defaultdict[UUID, list[StatusChange]](list)
    for row in await session.exec(query.order_by(col(StatusChangeRow.seq))):
        histories[row.feedback_id].append(
            StatusChange(at=row.changed_at, by=row.changed_by, status=row.status, resolution_notes=row.resolution_notes)
        )
    return histories


def _needs_merge(filter: FeedbackFilter, sort: FeedbackSort, window: Keyset) -> bool:
    """Return True if no single index has the matching rows in order, so that a scan could skip many other rows."""
    if window.offset + window.limit > _MAX_MERGED_ROWS:
        return False
    if not filter.is_by_kind:
        return bool(filter.tool_names) and sort is not FeedbackSort.SEVERITY_DESC and can_prepare(filter)
    if filter.environment:
        return sort is not FeedbackSort.SEVERITY_DESC or not (window.after or window.before)
    if sort is FeedbackSort.SEVERITY_DESC:
        return bool(filter.status or filter.category or filter.not_) and not (window.after or window.before)
    return bool(filter.not_) or sum(map(len, filter.kinds.values())) > 1


def _merged_query(columns: str, filter: FeedbackFilter, sort: FeedbackSort, window: Keyset, bindings: Bindings) -> str:
    """Merge the first rows of each kind or of each tool, which their indexes have in order."""
    if filter.is_by_kind:
        parts, rest = f"{counters_query(filter, bindings)} AND reports > 0", filter.any_kind
        of_part = OF_KIND
    else:
        names = filter.tool_names or ()
        bare = set(map(without_prefix, names))
        parts = f"SELECT unnest({bindings.bind(list(bare))}::text[]) AS tool_name"
        rest = filter.without("tool_names") if bare == set(names) else filter
        of_part = f"{BARE_TOOL} = k.tool_name"
    from_start = window._replace(limit=window.offset + window.limit, offset=0)
    first_rows = _window_query(KEY_COLUMNS, rest, sort, from_start, bindings, of_part)
    # An index-only scan gives the sort keys, so only the rows of the page are fetched from the table.
    return f"""
        SELECT {columns} FROM (
            SELECT f.* FROM ({parts}) k, LATERAL ({first_rows}) f
            ORDER BY {_order(sort, window.backwards)} LIMIT {window.limit:d} OFFSET {window.offset:d}
        ) page, LATERAL (
            SELECT * FROM mcp_feedback f WHERE {IN_PROJECT} AND (f.created_at, f.seq) = (page.created_at, page.seq)
            LIMIT 1
        ) f
    """


def _window_query(
    columns: str, filter: FeedbackFilter, sort: FeedbackSort, window: Keyset, bindings: Bindings, *extra: str
) -> str:
    conditions = [where_sql(filter, bindings), *extra]
    later, earlier = (">", "<") if sort is FeedbackSort.CREATED_AT_ASC else ("<", ">")
    for bound, comparison in ((window.after, later), (window.before, earlier)):
        if bound is not None:
            keys = ", ".join(f"f.{key}" for key in _SORT_COLUMNS[sort])
            values = ", ".join(bindings.bind(getattr(bound, key)) for key in _SORT_COLUMNS[sort])
            conditions.append(f"({keys}) {comparison} ({values})")
    offset = f"OFFSET {bindings.bind(window.offset)}" if window.offset else ""
    return f"""
        SELECT {columns} FROM mcp_feedback f WHERE {" AND ".join(conditions)}
        ORDER BY {_order(sort, window.backwards)} LIMIT {window.limit:d} {offset}
    """


@cache
def _order(sort: FeedbackSort, backwards: bool) -> str:
    ascending = (sort is FeedbackSort.CREATED_AT_ASC) != backwards
    return ", ".join(f"f.{key} {'ASC' if ascending else 'DESC'}" for key in _SORT_COLUMNS[sort])
