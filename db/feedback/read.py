"""Reading reports."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from db.core.session import Session
from db.feedback.columns import COLUMNS, to_feedback
from db.feedback.counts import kept_counts, total_query
from db.feedback.filters import IN_PROJECT, Bindings, matching, may_prepare, selecting
from domain.feedback.events import Position
from domain.feedback.filters import EVERYTHING, KIND_CRITERIA, FeedbackFilter, FeedbackSort
from domain.feedback.listing import Place
from domain.feedback.models import Feedback, Severity, StatusChange

_PAGE_COLUMNS = f"f.severity_rank, {COLUMNS}"
_PLACE = "f.severity_rank, f.created_at, f.seq"
_RANKS = " ".join(f"WHEN '{severity}' THEN {severity.rank}" for severity in Severity)
_MOST_MERGED = 300

_SORT_KEYS = {
    FeedbackSort.CREATED_AT_DESC: ("created_at", "seq"),
    FeedbackSort.CREATED_AT_ASC: ("created_at", "seq"),
    FeedbackSort.SEVERITY_DESC: ("severity_rank", "created_at", "seq"),
}


class Window(NamedTuple):
    """Which rows of a sorted list to read. `backwards` reads from the far end, last row first."""

    limit: int
    offset: int = 0
    after: Place | None = None
    before: Place | None = None
    backwards: bool = False
    # Leaves out reports that arrived after this event.
    last_seq: int | None = None


class Snapshot(NamedTuple):
    reports: list[Feedback]
    position: Position
    total: int | None


async def get_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> list[Feedback]:
    """Those that exist, in no set order."""
    query = f"SELECT {COLUMNS} FROM mcp_feedback f WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b)"
    return list(map(to_feedback, await session.fetch_tuples(query, {"project": project_id, "ids": list(ids)})))


async def read_page(
    session: Session,
    project_id: int,
    filter: FeedbackFilter,
    sort: FeedbackSort,
    window: Window,
    *,
    with_total: bool = False,
) -> Snapshot:
    """One statement, so that the rows, their total and the log's position are of one moment."""
    bindings = Bindings(project=project_id)
    by_kind = _is_read_by_kind(filter, sort, window)
    rows_query = (_merged_query if by_kind else _window_query)(_PAGE_COLUMNS, filter, sort, window, bindings)
    total = f"({total_query(filter, bindings)})" if with_total else "NULL::bigint"
    query = f"""
        SELECT h.epoch, h.last_seq, {total} AS total, f.*
        FROM event_heads h LEFT JOIN ({rows_query}) f ON true
        WHERE h.project_id = %(project)s ORDER BY {_order(sort, window)}
    """
    rows = await session.fetch_tuples(query, bindings, prepare=may_prepare(filter) is None)
    epoch, last_seq, counted, first_rank = rows[0][:4]
    reports = [] if first_rank is None else [to_feedback(row[4:]) for row in rows]
    return Snapshot(reports, Position(epoch, last_seq), counted)


async def read_places(session: Session, project_id: int, filter: FeedbackFilter, window: Window) -> dict[UUID, Place]:
    """Matching reports without their text, oldest first, for work that goes through many in chunks."""
    bindings = Bindings(project=project_id)
    query = _window_query(f"f.id, {_PLACE}", filter, FeedbackSort.CREATED_AT_ASC, window, bindings)
    rows = await session.fetch_all(query, bindings)
    return {row.pop("id"): Place(**row) for row in rows}


async def still_matching(
    session: Session, project_id: int, ids: Sequence[UUID], filter: FeedbackFilter
) -> dict[UUID, int]:
    """Of these reports, the ones that match now, each with its `seq`."""
    bindings = Bindings(project=project_id, ids=list(ids))
    # In the select list, the filter cannot draw the planner away from the primary key.
    query = f"""
        SELECT f.id, f.seq, ({matching(filter, bindings)}) AS matches
        FROM mcp_feedback f WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b)
    """
    return {row["id"]: row["seq"] for row in await session.fetch_all(query, bindings) if row["matches"]}


async def read_histories(
    session: Session, project_id: int, ids: Sequence[UUID]
) -> defaultdict[UUID, list[StatusChange]]:
    query = """
        SELECT feedback_id, changed_at AS at, changed_by AS by, status, resolution_notes
        FROM status_history WHERE project_id = %s AND feedback_id = ANY(%b) ORDER BY seq
    """
    histories = defaultdict[UUID, list[StatusChange]](list)
    for row in await session.fetch_all(query, [project_id, list(ids)]):
        histories[row["feedback_id"]].append(StatusChange.model_validate(row))
    return histories


def _is_read_by_kind(filter: FeedbackFilter, sort: FeedbackSort, window: Window) -> bool:
    """Whether no one index has the rows in order, so that reading one would pass over a flood of other reports."""
    if not filter.narrowed_by <= KIND_CRITERIA or window.offset + window.limit > _MOST_MERGED:
        return False
    if sort is FeedbackSort.SEVERITY_DESC:
        return bool(filter.status or filter.category) and not (window.after or window.before)
    return sum(map(len, filter.kinds.values())) > 1


def _merged_query(columns: str, filter: FeedbackFilter, sort: FeedbackSort, window: Window, bindings: Bindings) -> str:
    """The first rows of each kind, from the index on kinds, merged."""
    of_kind = f"f.status = k.status AND f.category = k.category AND f.severity_rank = CASE k.severity {_RANKS} END"
    from_start = window._replace(limit=window.offset + window.limit, offset=0)
    firsts = _window_query(_PLACE, EVERYTHING, sort, from_start, bindings, of_kind)
    # The index alone gives the places, so only the rows that make the page are read.
    return f"""
        SELECT {columns} FROM (
            SELECT f.* FROM (SELECT * FROM {kept_counts(filter, bindings)} AND reports > 0) k, LATERAL ({firsts}) f
            ORDER BY {_order(sort, window)} LIMIT {window.limit:d} OFFSET {window.offset:d}
        ) place, LATERAL (
            SELECT * FROM mcp_feedback f WHERE {IN_PROJECT} AND (f.created_at, f.seq) = (place.created_at, place.seq)
            LIMIT 1
        ) f
    """


def _window_query(
    columns: str, filter: FeedbackFilter, sort: FeedbackSort, window: Window, bindings: Bindings, *also: str
) -> str:
    conditions = [selecting(filter, bindings), *also]
    if window.last_seq is not None:
        conditions.append(f"f.seq <= {bindings.bind(window.last_seq)}")
    later, earlier = (">", "<") if sort is FeedbackSort.CREATED_AT_ASC else ("<", ">")
    for place, comparison in ((window.after, later), (window.before, earlier)):
        if place is not None:
            keys = ", ".join(f"f.{key}" for key in _SORT_KEYS[sort])
            values = ", ".join(bindings.bind(getattr(place, key)) for key in _SORT_KEYS[sort])
            conditions.append(f"({keys}) {comparison} ({values})")
    offset = f"OFFSET {bindings.bind(window.offset)}" if window.offset else ""
    return f"""
        SELECT {columns} FROM mcp_feedback f WHERE {" AND ".join(conditions)}
        ORDER BY {_order(sort, window)} LIMIT {window.limit:d} {offset}
    """


def _order(sort: FeedbackSort, window: Window) -> str:
    ascending = (sort is FeedbackSort.CREATED_AT_ASC) != window.backwards
    return ", ".join(f"f.{key} {'ASC' if ascending else 'DESC'}" for key in _SORT_KEYS[sort])
