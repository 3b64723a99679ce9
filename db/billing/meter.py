"""The outbox of card usage to report to Stripe's meter."""

from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Update, func, text, tuple_, update
from sqlalchemy.dialects.postgresql import distinct_on, insert
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.set_aside import find_not_due
from db.tables.billing import MeterOutboxRow as Outbox
from domain.jobs import Job

# Stripe deduplicates an identifier for 24 hours. After that, a retry could bill twice.
TOO_OLD_TO_RETRY = func.coalesce(col(Outbox.unsure_since) < func.now() - timedelta(hours=23), False)
IS_UNSENT = col(Outbox.sent_at).is_(None)
# What a backup shows as unsent may have been sent since, so it counts as an unanswered attempt of that time.
HOLD_RESTORED_USAGE = """
    UPDATE meter_outbox SET attempts = greatest(attempts, 1), unsure_since = least(unsure_since, %s)
    WHERE sent_at IS NULL
"""


class UsageBatch(NamedTuple):
    project_id: int
    id: UUID
    customer: str
    amount: int
    attempts: int
    # Whether an earlier attempt may have reached Stripe.
    maybe_received: bool


async def queue_card_usage(session: Session, project_id: int, customer: str, call_id: UUID, amount: int) -> None:
    """Add the amount to the customer's batch that has had no attempt yet, or start a new batch."""
    batch = insert(Outbox).values(project_id=project_id, id=call_id, customer=customer, amount=amount)
    key, total = ["project_id", "customer"], {"amount": Outbox.amount + amount}
    await session.exec(batch.on_conflict_do_update(index_elements=key, index_where=text("attempts = 0"), set_=total))


async def lease_batches(session: Session, lease: timedelta, limit: int) -> list[UsageBatch]:
    """Lease each customer's oldest batch if it is due. During an outage, new usage collects in one further batch."""
    key, customer = (col(Outbox.project_id), col(Outbox.id)), (col(Outbox.project_id), col(Outbox.customer))
    may_be_tried = col(Outbox.id).not_in(list(map(UUID, await find_not_due(session, Job.USAGE_REPORT))))
    unsent = select(*key).where(IS_UNSENT, ~TOO_OLD_TO_RETRY, may_be_tried)
    oldest = unsent.ext(distinct_on(*customer))
    due = (
        select(*key, col(Outbox.unsure_since).is_not(None).label("maybe_received"))
        .where(tuple_(*key).in_(oldest.order_by(*customer, col(Outbox.created_at))))
        .where(IS_UNSENT, Outbox.due_at <= func.now())
        .order_by(col(Outbox.due_at))
        .limit(limit)
        .with_for_update(skip_locked=True)
        .cte()
    )
    unsure_since = func.coalesce(Outbox.unsure_since, func.now())
    statement = (
        update(Outbox)
        .filter_by(project_id=due.c.project_id, id=due.c.id)
        .values(attempts=Outbox.attempts + 1, due_at=func.now() + lease, unsure_since=unsure_since)
        .returning(*key, col(Outbox.customer), col(Outbox.amount), col(Outbox.attempts), due.c.maybe_received)
    )
    return [UsageBatch(*row) for row in await session.exec(statement)]


async def mark_sent(session: Session, batch: UsageBatch) -> None:
    await session.exec(_update(batch).values(sent_at=func.now(), last_error=None))


async def mark_failed(
    session: Session, batch: UsageBatch, error: str, retry_in: timedelta, *, maybe_received: bool
) -> None:
    unsure_since = Outbox.unsure_since if maybe_received or batch.maybe_received else None
    statement = _update(batch).filter_by(attempts=batch.attempts, sent_at=None)
    await session.exec(statement.values(last_error=error, due_at=func.now() + retry_in, unsure_since=unsure_since))


async def mark_rejected(session: Session, batch_id: UUID, cause: str) -> None:
    await session.exec(update(Outbox).filter_by(id=batch_id).values(rejection=cause))


async def has_usage_to_send(session: Session, project_id: int) -> bool:
    unsent = select(Outbox.id).where(in_project(Outbox, project_id), IS_UNSENT, ~TOO_OLD_TO_RETRY)
    return await session.scalar(unsent.limit(1)) is not None


def _update(batch: UsageBatch) -> Update:
    return update(Outbox).where(in_project(Outbox, batch.project_id)).filter_by(id=batch.id)
