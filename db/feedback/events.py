"""Locking and reading a project's event log."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from psycopg import AsyncClientCursor
from sqlalchemy import BigInteger, func, literal_column
from sqlmodel import desc, select

from db.core.notifications import CHANNEL
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.chunks import SIZE_SQL, in_first_chunk_sql
from db.feedback.columns import columns_of
from db.feedback.filters import IN_PROJECT, Bindings, filter_sql, literals
from db.feedback.positions import LOG_STATE_SQL, STAMP_SQL
from db.tables.events import EventHeadRow, EventRow
from domain.feedback.events import EventKind, FeedbackEvent, LogState, Position
from domain.feedback.filters import FeedbackFilter
from domain.feedback.projection import WHOLE

# A stalled subscriber holds one read, and decoded JSON can take twenty times the size of its text.
_BYTES_PER_READ = 256 * 1024
# With more, the statement is large, and changes too often to be worth preparing.
_MAX_PREPARED_SELECTIONS = 16
_PROJECT_LOCK_NAMESPACE = 0x70726F6A
_COLUMNS = columns_of(WHOLE)
_HEAD = EventHeadRow.epoch, EventHeadRow.last_seq, EventHeadRow.pruned_through

Event = TypeVar("Event")


class Selection(NamedTuple):
    """The events that a subscriber wants."""

    filter: FeedbackFilter
    kinds: frozenset[EventKind]


class LogSlice(NamedTuple, Generic[Event]):
    state: LogState
    # The last event that was checked, whether or not it matched.
    through: Position
    # One list for each selection. Lists share the object of an event that matches several.
    selected: list[list[Event]]
    has_deletion: bool
    # The size in bytes of the selected reports or issues.
    size: int


def reserve_numbers_sql(count: str) -> str:
    """Return CTEs that reserve event numbers, as `head (base, now)`.

    The row lock lasts until commit, so the numbers follow commit order. The clock and the notification have a CTE of
    their own, which Citus runs on the coordinator, where the listeners are.
    """
    return f"""reserved AS (
        UPDATE event_heads SET last_seq = last_seq + {count} WHERE project_id = %(project)s RETURNING last_seq
    ), head AS MATERIALIZED (
        SELECT last_seq - {count} AS base, clock_timestamp() AS now,
            pg_notify('{CHANNEL}', %(project)s::text)::text AS notified
        FROM reserved
    )"""


async def lock_project_except_log(session: Session, project_id: int) -> None:
    """Exclude every writer but intake, which waits only once this transaction has appended an event."""
    await session.run_sql(f"SELECT pg_advisory_xact_lock({_PROJECT_LOCK_NAMESPACE}, %s)", [project_id], prepare=True)


async def lock_project(session: Session, project_id: int) -> LogState:
    """Call this before changing a project's stored reports or its issues. Commit soon, since intake waits."""
    await lock_project_except_log(session, project_id)
    # Citus waits for a write before it moves a shard, but would leave the lock of a SELECT behind on the old node.
    statement = "UPDATE event_heads SET last_seq = last_seq WHERE project_id = %s"
    [head] = await session.fetch_tuples(f"{statement} RETURNING epoch, last_seq, pruned_through", [project_id])
    return LogState(*head)


@lru_cache(maxsize=1024)
def log_state_query(project_id: int) -> Any:
    """Return a query for the columns of a `LogState`."""
    last = select(literal_column(STAMP_SQL, BigInteger)).where(
        in_project(EventRow, project_id), EventRow.seq <= EventHeadRow.last_seq
    )
    stamp = func.coalesce(last.order_by(desc(EventRow.seq)).limit(1).correlate(EventHeadRow).scalar_subquery(), 0)
    return select(*_HEAD, stamp).where(in_project(EventHeadRow, project_id))


async def log_state(session: Session, project_id: int) -> LogState:
    return LogState(*(await session.exec(log_state_query(project_id))).one())


async def _clock_offset(session: Session) -> timedelta:
    """Return how far the database's clock is surely ahead of ours. A slow round trip is not taken for a difference."""
    sent = datetime.now(UTC)
    [row] = await session.fetch_tuples("SELECT statement_timestamp()", [])
    clock: datetime = row[0]
    return clock - min(max(clock, sent), datetime.now(UTC))


async def position_at(session: Session, project_id: int, state: LogState, moment: datetime) -> Position:
    """Return the log's position at `moment`. Events are timed under the log's lock, so their times are in order."""
    query = f"""
        SELECT seq, {STAMP_SQL} FROM events WHERE project_id = %(project)s AND seq <= %(last)s
        AND created_at NOT BETWEEN %(moment)s AND statement_timestamp() ORDER BY seq DESC LIMIT 1
    """
    parameters = {"project": project_id, "last": state.last_seq, "moment": moment + await _clock_offset(session)}
    [(seq, stamp)] = await session.fetch_tuples(query, parameters) or [(state.pruned_through, 0)]
    return Position(state.epoch, seq, stamp)


async def read_log(
    session: Session, project_id: int, after: int, selections: Sequence[Selection], limit: int
) -> LogSlice[FeedbackEvent]:
    """Read up to `limit` events, fewer if their reports are large, and match them against every selection at once."""
    bindings = Bindings(project=project_id)
    wanted = ", ".join(_selection_sql(selection, bindings) for selection in selections)
    # Bind on the client, since thousands of filters would exceed the server's limit on parameters.
    wanted = AsyncClientCursor(session.driver).mogrify(wanted, bindings).replace("%", "%%")
    kinds = literals(kind for selection in selections for kind in selection.kinds) or "NULL"
    searches = any(selection.filter.search for selection in selections)
    # The comment has the statement planned again whenever the log has doubled, since the tables grow with it.
    query = f"""/* {after.bit_length()} */
        SELECT h.*, e.seq, e.stamp, e.kind, e.feedback_id, m.wanted_by, report.*
        FROM ({LOG_STATE_SQL}) h
        LEFT JOIN (
            SELECT e.*, {in_first_chunk_sql("e.seq", _BYTES_PER_READ)} AS fits FROM (
                SELECT *, {STAMP_SQL} AS stamp FROM events
                WHERE project_id = {PROJECT_SQL} AND seq > (SELECT %(after)s::bigint) AND feedback_id IS NOT NULL
                ORDER BY seq LIMIT {limit:d}
            ) e LEFT JOIN {_report_of_event(kinds)} ON true
        ) e ON e.fits
        LEFT JOIN {_report_of_event(kinds)} ON true
        LEFT JOIN LATERAL (
            SELECT * FROM feedback_search
            WHERE {searches} AND project_id = {PROJECT_SQL} AND feedback_id = f.id LIMIT 1
        ) s ON true
        CROSS JOIN LATERAL (SELECT array_positions(ARRAY[{wanted}]::boolean[], true) AS wanted_by OFFSET 0) m
        LEFT JOIN LATERAL (SELECT {SIZE_SQL}, {_COLUMNS.sql} WHERE m.wanted_by <> '{{}}') report ON true
        ORDER BY e.seq
    """
    prepare = len(selections) <= _MAX_PREPARED_SELECTIONS
    cursor = await session.run_sql(query, {"project": project_id, "after": after}, prepare=prepare)
    rows = await cursor.fetchall()

    state = LogState(*rows[0][:4])
    selected: list[list[FeedbackEvent]] = [[] for _ in selections]
    has_deletion, total_size = False, 0
    for _, _, _, _, seq, stamp, kind, feedback_id, wanted_by, size, *report in rows:
        has_deletion |= kind == EventKind.DELETED
        if seq is not None and wanted_by:
            total_size += size or 0
            event = FeedbackEvent(
                seq=seq,
                cursor=Position(state.epoch, seq, stamp).cursor(project_id),
                kind=EventKind(kind),
                feedback_id=feedback_id,
                feedback=_COLUMNS.to_feedback(report) if report[0] else None,
            )
            for number in wanted_by:
                selected[number - 1].append(event)
    through = state.head if seq is None else Position(state.epoch, seq, stamp)
    return LogSlice(state, through, selected, has_deletion, total_size)


def _report_of_event(kinds: str) -> str:
    condition = f"e.kind IN ({kinds}) AND {IN_PROJECT} AND id = e.feedback_id"
    return f"LATERAL (SELECT * FROM mcp_feedback f WHERE {condition} LIMIT 1) f"


def _selection_sql(selection: Selection, bindings: Bindings) -> str:
    kinds = literals(selection.kinds)
    if not selection.filter.narrowed_by:
        return f"e.kind IN ({kinds})"
    condition = filter_sql(selection.filter, bindings, on_event=True)
    # A deleted report has no row to match, so its event passes every filter.
    return f"(e.kind IN ({kinds}) AND (e.kind = 'deleted' OR (f.id IS NOT NULL AND {condition})))"
