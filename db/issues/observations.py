"""Queries that read the parts of reports that grouping needs, cut to a bounded size."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.chunks import in_first_chunk_sql
from db.set_aside import not_set_aside_sql
from domain.feedback.models import Severity, Status
from domain.issues.grouping.features import MAX_VALUE_READ, TEXT_END_READ, TEXT_START_READ, Observation
from domain.jobs import Job

_TRUNCATED = {
    "description": f"left(f.description, {TEXT_START_READ}) || "
    f"right(substr(f.description, {TEXT_START_READ + 1}), {TEXT_END_READ})",
    "stack": "CASE WHEN f.failure_kind = 'crash' THEN f.stack END",
    **{
        name: f"CASE WHEN octet_length(f.{name}::text) <= {MAX_VALUE_READ} THEN f.{name} END"
        for name in ("observed_value", "expected_value", "context")
    },
}
_OBSERVATION = ", ".join(f"{_TRUNCATED.get(name, f'f.{name}')} AS {name}" for name in Observation._fields)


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
_UNGROUPED = f"{_FACTS}, {_OBSERVATION}"
# A look-up is several times faster than calling the enum.
_STATUSES, _SEVERITIES = {each.value: each for each in Status}, {each.value: each for each in Severity}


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
    rows = await _read(session, project_id, f"{imported}, {_UNGROUPED}", ids)
    reports = (_ungrouped(imported, columns) for imported, *columns in rows)
    return sorted((each for each in reports if each.facts.issue_id is None), key=lambda each: each.facts.seq)


async def read_ungrouped(
    session: Session, project_id: int, after: int, through: int, limit: int
) -> tuple[list[UngroupedReport], int]:
    """Return the ungrouped reports that were added in this range of events, and the last event that was covered."""
    query = f"""
        WITH added AS ({_added(limit)}), sized AS (
            SELECT e.seq AS event, e.imported, f.*, count(*) OVER () AS events, {in_first_chunk_sql("e.seq")} AS fits
            FROM added e LEFT JOIN {_report_by_id("e.feedback_id")} ON f.seq = e.seq AND f.issue_id IS NULL
        )
        SELECT event, events, imported, {_UNGROUPED}
        FROM sized f WHERE fits ORDER BY event
    """
    rows = await session.fetch_tuples(query, {"project": project_id, "after": after, "through": through})
    if rows:
        last_event, events = rows[-1][:2]
        if len(rows) == limit or len(rows) < events:
            through = last_event
    return [_ungrouped(imported, columns) for _, _, imported, *columns in rows if columns[0]], through


async def read_observations(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Observation]:
    rows = await _read(session, project_id, f"f.id, {_OBSERVATION}", ids)
    return {id: Observation._make(columns) for id, *columns in rows}


async def read_facts(session: Session, project_id: int, ids: Sequence[UUID]) -> list[ReportFacts]:
    """Return the facts of the reports that exist, oldest first."""
    rows = await _read(session, project_id, _FACTS, ids)
    return sorted(map(_facts, rows), key=lambda facts: (facts.created_at, facts.seq))


async def _read(session: Session, project_id: int, columns: str, ids: Sequence[UUID]) -> list[Any]:
    query = f"SELECT {columns} FROM unnest(%(ids)b::uuid[]) AS wanted, {_report_by_id('wanted')}"
    return await session.fetch_tuples(query, {"project": project_id, "ids": list(set(ids))})


def _facts(columns: Sequence[Any]) -> ReportFacts:
    id, seq, issue_id, status, severity, *rest = columns
    return ReportFacts(id, seq, issue_id, _STATUSES[status], _SEVERITIES[severity], *rest)


def _ungrouped(imported: bool, columns: Sequence[Any]) -> UngroupedReport:
    end = len(ReportFacts._fields)
    return UngroupedReport(_facts(columns[:end]), Observation._make(columns[end:]), imported)
