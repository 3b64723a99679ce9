"""Tell whether a position belongs to the event log as it now is, or to a history that has been lost."""

from collections.abc import Collection

from db.core.recordsets import integers
from db.core.session import Session
from domain.common.errors import CursorExpired
from domain.feedback.events import LogState, Position

STAMP_SQL = "(extract(epoch FROM created_at) * 1e6)::bigint"


def _stamp_at(seq: str) -> str:
    """Return an expression for the stamp of a position. Not every number has an event."""
    last = f"SELECT {STAMP_SQL} FROM events WHERE project_id = %(project)s AND seq <= {seq} ORDER BY seq DESC LIMIT 1"
    return f"coalesce(({last}), 0)"


# The columns of a `LogState`. The limit keeps a join from computing the stamp for each of its rows.
LOG_STATE_SQL = f"""
    SELECT epoch, last_seq, pruned_through, {_stamp_at("last_seq")} AS stamp
    FROM event_heads WHERE project_id = %(project)s LIMIT 1
"""
_STAMPS = f"""
    SELECT {_stamp_at("number")} FROM unnest(%(numbers)s::bigint[]) WITH ORDINALITY AS given (number, place)
    ORDER BY place
"""


async def are_in_history(session: Session, project_id: int, state: LogState, positions: Collection[Position]) -> bool:
    """Call this after the read that gave `state`: a history that is lost in between then fails the check."""
    if any(position.epoch != state.epoch or position.seq > state.last_seq for position in positions):
        return False
    kept = [each for each in positions if each.seq >= state.pruned_through]
    parameters = {"project": project_id, "numbers": integers(position.seq for position in kept)}
    return await session.fetch_values(_STAMPS, parameters, prepare=True) == [position.stamp for position in kept]


async def check_history(session: Session, project_id: int, state: LogState, position: Position, field: str) -> None:
    if not await are_in_history(session, project_id, state, [position]):
        message = "A restore or a failover has taken the database back past this cursor. Read the list again."
        raise CursorExpired(message, field)
