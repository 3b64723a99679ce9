"""Queries that read the parts of reports that grouping needs, cut to a bounded size."""

from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Row, Session
from db.feedback.chunks import in_first_chunk_sql
from db.set_aside import not_set_aside_sql
from domain.feedback.models import Severity, Status
from domain.issues.grouping.features import MAX_VALUE_READ, TEXT_END_READ, TEXT_START_READ, Observation
from domain.jobs import Job

_OBSERVATION_FIELDS = [field.name for field in fields(Observation)]
_TRUNCATED = {
    "description": f"left(f.description, {TEXT_START_READ}) || "
    f"right(substr(f.description, {TEXT_START_READ + 1}), {TEXT_END_READ})",
    "stack": "CASE WHEN f.failure_kind = 'crash' THEN f.stack END",
    **{
        name: f"CASE WHEN octet_length(f.{name}::text) <= {MAX_VALUE_READ} THEN f.{name} END"
        for name in ("observed_value", "expected_value", "context")
    },
}
_OBSERVATION = ", ".join(f"{_TRUNCATED.get(name, f'f.{name}')} AS {name}" for name in _OBSERVATION_FIELDS)


class ReportFacts(NamedTuple):
    """The fields of a report that its issue counts, or that decide whether the issue reopens."""

    id: UUID
    seq: int
    issue_id: UUID | None
    status: Status
    severity: Severity
    session_id: str
    release: str | None
    created_at: datetime
    observed_at: datetime | None
    client_type: str
    problem_symptom: str | None
    failure_kind: str | None
    environment: str | None
    user_hash: str | None


_FACTS = ", ".join(f"f.{name}" for name in ReportFacts._fields)


class UngroupedReport(NamedTuple):
    facts: ReportFacts
    observation: Observation
    imported: bool


def _report_by_id(id: str) -> str:
    """Return a lateral subquery named `f`. Its limit forces a primary key look-up in place of a join."""
    return f"LATERAL (SELECT * FROM mcp_feedback WHERE project_id = {PROJECT_SQL} AND id = {id} LIMIT 1) f"


def _added(limit: int) -> str:
    return f"""
        SELECT seq, feedback_id, imported FROM events
        WHERE project_id = {PROJECT_SQL} AND seq > %(after)s AND seq <= %(through)s AND kind = 'added'
            AND {not_set_aside_sql(Job.GROUPING, "feedback_id")}
        ORDER BY seq LIMIT {limit:d}
    """


async def read_added_ids(session: Session, project_id: int, after: int, through: int, limit: int) -> list[UUID]:
    """Return the ids of the reports that `read_ungrouped` would read, without reading the reports."""
    query = f"SELECT feedback_id FROM ({_added(limit)}) added"
    return await session.fetch_values(query, {"project": project_id, "after": after, "through": through})


async def read_ungrouped_by_id(session: Session, project_id: int, ids: Sequence[UUID]) -> list[UngroupedReport]:
    imported = f"EXISTS (SELECT FROM events e WHERE e.project_id = {PROJECT_SQL} AND e.seq = f.seq AND e.imported)"
    rows = await _read(session, project_id, f"{imported} AS imported, {_FACTS}, {_OBSERVATION}", ids)
    ungrouped = sorted((row for row in rows if row["issue_id"] is None), key=lambda row: row["seq"])
    return [UngroupedReport(_facts(row), _observation(row), row["imported"]) for row in ungrouped]


async def read_ungrouped(
    session: Session, project_id: int, after: int, through: int, limit: int
) -> tuple[list[UngroupedReport], int]:
    """Return the ungrouped reports that were added in this range of events, and the last event that was covered."""
    query = f"""
        WITH added AS ({_added(limit)}), sized AS (
            SELECT e.seq AS event, e.imported, f.*, count(*) OVER () AS events, {in_first_chunk_sql("e.seq")} AS fits
            FROM added e LEFT JOIN {_report_by_id("e.feedback_id")} ON f.seq = e.seq AND f.issue_id IS NULL
        )
        SELECT event, events, imported, {_FACTS}, {_OBSERVATION}
        FROM sized f WHERE fits ORDER BY event
    """
    rows = await session.fetch_all(query, {"project": project_id, "after": after, "through": through})
    if rows and (len(rows) == limit or len(rows) < rows[0]["events"]):
        through = rows[-1]["event"]
    return [UngroupedReport(_facts(row), _observation(row), row["imported"]) for row in rows if row["id"]], through


async def read_observations(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Observation]:
    rows = await _read(session, project_id, f"f.id, {_OBSERVATION}", ids)
    return {row["id"]: _observation(row) for row in rows}


async def read_facts(session: Session, project_id: int, ids: Sequence[UUID]) -> list[ReportFacts]:
    """Return the facts of the reports that exist, oldest first."""
    rows = await _read(session, project_id, _FACTS, ids)
    return sorted(map(_facts, rows), key=lambda facts: (facts.created_at, facts.seq))


async def _read(session: Session, project_id: int, columns: str, ids: Sequence[UUID]) -> list[Row]:
    query = f"SELECT {columns} FROM unnest(%(ids)b::uuid[]) AS wanted, {_report_by_id('wanted')}"
    return await session.fetch_all(query, {"project": project_id, "ids": list(set(ids))})


def _facts(row: Row) -> ReportFacts:
    id, seq, issue_id, status, severity, *rest = map(row.__getitem__, ReportFacts._fields)
    return ReportFacts(id, seq, issue_id, Status(status), Severity(severity), *rest)


def _observation(row: Row) -> Observation:
    return Observation(*map(row.__getitem__, _OBSERVATION_FIELDS))
