"""Reading single calls: beside a session's reports, and before one report."""

from datetime import datetime
from operator import ge, gt, le, lt
from typing import Any

from sqlalchemy import BigInteger, Text, cast, func, literal, tuple_, union, union_all
from sqlalchemy.orm import aliased
from sqlmodel import asc, col, desc, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.calls import CallRow
from db.tables.feedback import FeedbackRow
from domain.calls.timeline import Call, TimelineKey
from domain.common.paging import Keyset


async def timeline_ids(
    session: Session, project_id: int, session_id: str, environment: str | None, keyset: Keyset
) -> list[tuple[TimelineKey, str]]:
    """Return the keys and ids of the session's next calls and reports, in the direction of paging."""
    direction, limit = desc if keyset.backwards else asc, keyset.limit

    def first_rows(table: Any, at: Any, tiebreaker: Any) -> Any:
        key = at.label("at"), literal(table is FeedbackRow).label("is_report"), tiebreaker.label("tiebreaker")
        query = select(*key, cast(table.id, Text).collate("C"))
        query = query.where(in_project(table, project_id), table.session_id == session_id)
        if environment:
            query = query.where(table.environment == environment)
        for bound, reaches, passes in ((keyset.after, ge, gt), (keyset.before, le, lt)):
            if bound:
                values = literal(bound[0]), literal(bound[1]), literal(bound[2], BigInteger)
                query = query.where(reaches(at, bound[0]), passes(tuple_(*key), tuple_(*values)))
        return query.order_by(direction(at), direction(tiebreaker)).limit(limit)

    # A cursor holds only numbers, so a call's id breaks ties by its hash.
    calls = first_rows(CallRow, col(CallRow.started_at), func.hashtextextended(CallRow.id, 0))
    happened_at = func.coalesce(FeedbackRow.observed_at, FeedbackRow.created_at)
    merged = union_all(calls, first_rows(FeedbackRow, happened_at, col(FeedbackRow.seq))).subquery().c
    rows = await session.exec(select(*merged).order_by(*map(direction, list(merged)[:3])).limit(limit))
    return [(TimelineKey(*key), row_id) for *key, row_id in rows]


async def get_calls(session: Session, project_id: int, ids: list[str]) -> list[Call]:
    query = select(CallRow).where(in_project(CallRow, project_id), col(CallRow.id).in_(ids))
    return [Call.model_validate(row) for row in await session.exec(query)]


async def calls_until(
    session: Session, project_id: int, moment: datetime, session_id: str, trace_id: str | None, limit: int
) -> list[Call]:
    """Return the last calls of the session, and those of the trace, that started by this moment, oldest first."""
    earlier = select(CallRow).where(in_project(CallRow, project_id), CallRow.started_at <= moment)
    calls = earlier.order_by(col(CallRow.started_at).desc()).limit(limit)
    parts = [calls.where(CallRow.session_id == session_id)]
    if trace_id:
        parts.append(calls.where(CallRow.trace_id == trace_id))
    found = aliased(CallRow, union(*parts).subquery())
    return [Call.model_validate(row) for row in await session.exec(select(found).order_by(col(found.started_at)))]
