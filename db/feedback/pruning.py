"""Deleting expired events, idempotency keys and rate-limit records."""

from datetime import timedelta

from sqlalchemy import all_, any_, func
from sqlmodel import col, delete, select, update

from db.core.scope import in_project
from db.core.session import Session
from db.tables.events import EventHeadRow, EventReaderRow, EventRow
from db.tables.feedback import IdempotencyKeyRow
from db.tables.messages import SenderRow


async def prune_events(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Delete expired events from the start of the log only, so that it has no gap. Call `lock_project` first.

    The newest expired event stays: a cursor that points at it is still valid, and checking it needs the event's time.
    """
    seq, events = col(EventRow.seq), in_project(EventRow, project_id)
    oldest = select(seq, EventRow.created_at).where(events).order_by(seq).limit(limit + 1).cte().c
    grouped = select(EventReaderRow.read_through).where(
        in_project(EventReaderRow, project_id), EventReaderRow.name == "grouping"
    )
    last = func.least(
        select(func.max(oldest.seq)).scalar_subquery(),
        select(func.min(oldest.seq) - 1).where(oldest.created_at > func.now() - lifetime).scalar_subquery(),
        # If grouping has not started on the project yet, it still needs every event.
        func.coalesce(grouped.scalar_subquery(), 0),
    )
    if (kept := (await session.exec(select(func.max(seq)).where(events, seq <= last))).one()) is None:
        return 0
    head = update(EventHeadRow).where(in_project(EventHeadRow, project_id), col(EventHeadRow.pruned_through) < kept)
    await session.exec(head.values(pruned_through=kept))
    return (await session.exec(delete(EventRow).where(events, seq < kept))).rowcount


async def prune_idempotency_keys(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Delete up to `limit` expired keys. Call `lock_project` first."""
    digest, keys = col(IdempotencyKeyRow.digest), in_project(IdempotencyKeyRow, project_id)
    expired = select(digest).where(keys, col(IdempotencyKeyRow.created_at) < func.now() - lifetime).limit(limit)
    statement = delete(IdempotencyKeyRow).where(keys, digest == any_(func.array(expired.scalar_subquery())))
    return (await session.exec(statement)).rowcount


async def prune_senders(session: Session, project_id: int) -> None:
    idle = func.now() - timedelta(minutes=1) > all_(col(SenderRow.sent_at))
    await session.exec(delete(SenderRow).where(in_project(SenderRow, project_id), idle))
