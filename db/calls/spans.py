"""What the intake of spans needs to know of earlier requests."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select

from db.core.recordsets import integers
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.tables.calls import SpanArrivalRow
from db.tables.feedback import IS_FROM_SPAN
from domain.calls.duplicates import TRACED_WINDOW, Sighting
from domain.calls.span_links import SpanCall, StoredCall
from domain.calls.spans import SpanArrivals
from domain.feedback.models import Status

_LINKED_CALLS = f"""
    SELECT trace_id, tool_name, outcome, ancestor_span_id, span_ids FROM calls
    WHERE project_id = {PROJECT_SQL} AND trace_id = ANY(%(traces)s::text[]) AND EXISTS (
        SELECT FROM unnest(span_ids || ancestor_span_id) AS link WHERE link = ANY(%(ids)s::bigint[])
    )
"""
_MAX_SIGHTINGS = 2000
_TOOL = "coalesce(tool_name, context ->> 'requested_tool')"
_SIGHTINGS = f"""
    SELECT id, {_TOOL}, lower(context ->> 'trace_id'), coalesce(observed_at, created_at) FROM mcp_feedback
    WHERE project_id = {PROJECT_SQL} AND {_TOOL} = ANY(%(tools)s::text[])
"""
# A report arrives after its failure, so the index on `created_at` leads to the first that can be of interest.
_BY_CLIENTS = f"""{_SIGHTINGS} AND created_at >= %(since)s AND coalesce(observed_at, created_at) <= %(until)s
    AND (failure_kind IS NOT NULL OR context -> 'automatic' = 'true') AND ({IS_FROM_SPAN}) IS NOT TRUE
    ORDER BY created_at LIMIT {_MAX_SIGHTINGS}
"""
_BY_SPANS = f"""{_SIGHTINGS} AND {IS_FROM_SPAN} AND observed_at BETWEEN %(since)s AND %(until)s
    AND status = '{Status.NEW}' AND resolution_notes IS NULL LIMIT {_MAX_SIGHTINGS}
"""


async def linked_calls(session: Session, project_id: int, calls: Sequence[SpanCall]) -> list[StoredCall]:
    """Return the stored calls that have a span in common with these, or are directly above or under one."""
    ids = {id for call in calls for id in (call.ancestor_id, *call.span_ids) if id}
    traces = ",".join({call.trace_id for call in calls if call.trace_id})
    parameters = {"project": project_id, "traces": f"{{{traces}}}", "ids": integers(ids)}
    return list(map(StoredCall._make, await session.fetch_tuples(_LINKED_CALLS, parameters)))


async def clients_reports_near(session: Session, project_id: int, others: Collection[Sighting]) -> list[Sighting]:
    return await _near(session, _BY_CLIENTS, project_id, others)


async def spans_reports_near(session: Session, project_id: int, others: Collection[Sighting]) -> list[Sighting]:
    """Leave out those that somebody has triaged, since replacing one would undo that."""
    return await _near(session, _BY_SPANS, project_id, others)


async def _near(session: Session, statement: str, project_id: int, others: Collection[Sighting]) -> list[Sighting]:
    times: list[datetime] = [each.at for each in others]
    period = {"since": min(times) - TRACED_WINDOW, "until": max(times) + TRACED_WINDOW}
    parameters = {"project": project_id, "tools": list({each.tool for each in others}), **period}
    return list(map(Sighting._make, await session.fetch_tuples(statement, parameters)))


async def record_arrival(session: Session, project_id: int, *, has_calls: bool) -> None:
    times = dict.fromkeys(["last_span_at", *["last_call_at"] * has_calls], func.now())
    row = insert(SpanArrivalRow).values(project_id=project_id, **times)
    await session.exec(
        row.on_conflict_do_update(index_elements=["project_id"], set_={name: row.excluded[name] for name in times})
    )


async def read_arrivals(session: Session, project_id: int) -> SpanArrivals:
    row = (await session.exec(select(SpanArrivalRow).where(in_project(SpanArrivalRow, project_id)))).first()
    return SpanArrivals.of(row.last_span_at, row.last_call_at) if row else SpanArrivals.of(None, None)
