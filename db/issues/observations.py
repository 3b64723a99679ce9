"""Reports as grouping reads them: only what it needs, and of that only a bounded amount."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from db.core.session import Row, Session
from domain.feedback.models import Severity, Status
from domain.issues.grouping.features import MAX_VALUE_READ, TEXT_END_READ, TEXT_START_READ, Observation

# Moving a report rewrites its index entries under the project's lock, so long reports make short batches.
_BATCH_BYTES = 400_000

_OBSERVED = [field.name for field in fields(Observation)]
_BOUNDED = {
    "description": f"left(f.description, {TEXT_START_READ}) || "
    f"right(substr(f.description, {TEXT_START_READ + 1}), {TEXT_END_READ})",
    **{
        name: f"CASE WHEN octet_length(f.{name}::text) <= {MAX_VALUE_READ} THEN f.{name} END"
        for name in ("observed_value", "expected_value", "context")
    },
}
_OBSERVATION = ", ".join(f"{_BOUNDED.get(name, f'f.{name}')} AS {name}" for name in _OBSERVED)
_FACTS = "f.id, f.seq, f.issue_id, f.status, f.severity, f.session_id, f.release, f.created_at"


class Facts(NamedTuple):
    """What an issue counts of a report, and what decides their statuses."""

    id: UUID
    seq: int
    issue_id: UUID | None
    status: Status
    severity: Severity
    session_id: str
    release: str | None
    created_at: datetime


class Arrival(NamedTuple):
    facts: Facts
    observation: Observation
    imported: bool


def report_by_id(id: str) -> str:
    """A lateral join, as `f`, that always goes by the primary key."""
    return f"LATERAL (SELECT * FROM mcp_feedback WHERE project_id = %(project)s AND id = {id} LIMIT 1) f"


async def read_arrivals(
    session: Session, project_id: int, after: int, through: int, limit: int
) -> tuple[list[Arrival], int]:
    """Reports added in this span of the log that await grouping, and the event up to which they are all of them."""
    query = f"""
        WITH added AS (
            SELECT seq, feedback_id, imported FROM events
            WHERE project_id = %(project)s AND seq > %(after)s AND seq <= %(through)s AND kind = 'added'
            ORDER BY seq LIMIT {limit:d}
        ), sized AS (
            SELECT e.seq AS event, e.imported, f.*, count(*) OVER () AS events, sum(
                octet_length(f.description) + pg_column_size(f.context) + coalesce(pg_column_size(f.observed_value), 0)
                + coalesce(pg_column_size(f.expected_value), 0)
            ) OVER (ORDER BY e.seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
            FROM added e LEFT JOIN {report_by_id("e.feedback_id")} ON f.seq = e.seq AND f.issue_id IS NULL
        )
        SELECT event, events, imported, {_FACTS}, {_OBSERVATION}
        FROM sized f WHERE coalesce(bytes_before, 0) < {_BATCH_BYTES} ORDER BY event
    """
    rows = await session.fetch_all(query, {"project": project_id, "after": after, "through": through})
    if rows and (len(rows) == limit or len(rows) < rows[0]["events"]):
        through = rows[-1]["event"]
    return [Arrival(_facts(row), _observation(row), row["imported"]) for row in rows if row["id"]], through


async def read_observations(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Observation]:
    rows = await _read(session, project_id, f"f.id, {_OBSERVATION}", ids)
    return {row["id"]: _observation(row) for row in rows}


async def read_facts(session: Session, project_id: int, ids: Sequence[UUID]) -> list[Facts]:
    """Of those that exist, oldest first."""
    rows = await _read(session, project_id, _FACTS, ids)
    return sorted(map(_facts, rows), key=lambda facts: (facts.created_at, facts.seq))


async def _read(session: Session, project_id: int, columns: str, ids: Sequence[UUID]) -> list[Row]:
    query = f"SELECT {columns} FROM unnest(%(ids)b::uuid[]) AS wanted, {report_by_id('wanted')}"
    return await session.fetch_all(query, {"project": project_id, "ids": list(set(ids))})


def _facts(row: Row) -> Facts:
    return Facts(
        row["id"],
        row["seq"],
        row["issue_id"],
        Status(row["status"]),
        Severity(row["severity"]),
        row["session_id"],
        row["release"],
        row["created_at"],
    )


def _observation(row: Row) -> Observation:
    return Observation(*map(row.__getitem__, _OBSERVED))
