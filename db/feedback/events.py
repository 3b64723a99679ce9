"""The event log: its lock, and reading it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from psycopg import AsyncClientCursor

from db.core.session import Session
from db.feedback.columns import COLUMNS, to_feedback
from db.feedback.filters import IN_PROJECT, Bindings, literals, matching
from domain.feedback.events import EventKind, FeedbackEvent, LogState, Position
from domain.feedback.filters import FeedbackFilter

_STATE = "SELECT epoch, last_seq, pruned_through FROM event_heads WHERE project_id = %s"


class Selection(NamedTuple):
    """The events that a subscriber wants."""

    filter: FeedbackFilter
    kinds: frozenset[EventKind]


class LogSlice(NamedTuple):
    state: LogState
    # Every event up to this number has been considered.
    through: int
    # A list for each selection. An event that several of them want is one object.
    selected: list[list[FeedbackEvent]]
    has_deletion: bool


async def lock_project(session: Session, project_id: int) -> LogState:
    """The first step of every transaction that writes a project's reports or issues. Commit soon after."""
    [row] = await session.fetch_all(f"{_STATE} FOR NO KEY UPDATE", [project_id])
    return LogState(**row)


async def log_state(session: Session, project_id: int) -> LogState:
    [row] = await session.fetch_all(_STATE, [project_id])
    return LogState(**row)


async def position_at(session: Session, project_id: int, state: LogState, moment: datetime) -> Position:
    """Where the log stood a moment ago: before the latest events, whose transactions began since then."""
    # `moment` is by this process's clock. Where the database's disagrees, only the time that has passed is trusted.
    query = """
        WITH clock AS (SELECT statement_timestamp() - %(passed)s AS reckoned), began AS (
            SELECT CASE WHEN %(moment)s BETWEEN reckoned - interval '0.1 s' AND reckoned
                THEN %(moment)s ELSE reckoned END FROM clock
        )
        SELECT seq FROM events WHERE project_id = %(project)s AND seq <= %(last)s
        AND created_at NOT BETWEEN (SELECT * FROM began) AND statement_timestamp() ORDER BY seq DESC LIMIT 1
    """
    given = {"project": project_id, "last": state.last_seq, "moment": moment, "passed": datetime.now(UTC) - moment}
    return Position(state.epoch, next(iter(await session.fetch_values(query, given)), state.pruned_through))


async def read_log(
    session: Session, project_id: int, after: int, selections: Sequence[Selection], limit: int
) -> LogSlice:
    """The next `limit` events, matched against every selection in one statement."""
    bindings = Bindings(project=project_id, after=after, limit=limit)
    wanted = ", ".join(_wanted(selection, bindings) for selection in selections)
    query = f"""
        SELECT h.epoch, h.last_seq, h.pruned_through, e.seq, e.kind, e.feedback_id, m.wanted_by, report.*
        FROM event_heads h
        LEFT JOIN (
            SELECT * FROM events WHERE project_id = %(project)s AND seq > %(after)s ORDER BY seq LIMIT %(limit)s
        ) e ON true
        LEFT JOIN LATERAL (
            SELECT * FROM mcp_feedback f WHERE {IN_PROJECT} AND id = e.feedback_id LIMIT 1
        ) f ON true
        CROSS JOIN LATERAL (SELECT array_positions(ARRAY[{wanted}]::boolean[], true) AS wanted_by OFFSET 0) m
        LEFT JOIN LATERAL (SELECT {COLUMNS} WHERE m.wanted_by <> '{{}}') report ON true
        WHERE h.project_id = %(project)s ORDER BY e.seq
    """
    # Bound by the client, since thousands of filters would pass the server's limit on parameters.
    cursor = AsyncClientCursor(session.driver)
    await cursor.execute(query, bindings)
    rows = await cursor.fetchall()

    state = LogState(*rows[0][:3])
    selected: list[list[FeedbackEvent]] = [[] for _ in selections]
    has_deletion = False
    for _, _, _, seq, kind, feedback_id, wanted_by, *report in rows:
        has_deletion |= kind == EventKind.DELETED
        if seq is not None and wanted_by:
            event = FeedbackEvent(
                seq=seq,
                cursor=Position(state.epoch, seq).cursor(project_id),
                kind=EventKind(kind),
                feedback_id=feedback_id,
                feedback=to_feedback(report) if report[0] else None,
            )
            for position in wanted_by:
                selected[position - 1].append(event)
    return LogSlice(state, seq if len(rows) == limit else state.last_seq, selected, has_deletion)


def _wanted(selection: Selection, bindings: Bindings) -> str:
    kinds = literals(selection.kinds)
    if not selection.filter.narrowed_by:
        return f"e.kind IN ({kinds})"
    condition = matching(selection.filter, bindings, statuses=("e.status_before", "e.status_after"))
    # Nothing is left of a deleted report to match, so everyone hears of the deletion.
    return f"(e.kind IN ({kinds}) AND (e.kind = 'deleted' OR (f.id IS NOT NULL AND {condition})))"
