"""Stripe purchases, their refunds and disputes, and subscriptions."""

from sqlalchemy import func, tuple_, update
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlmodel import select

from db.core.session import Session
from db.tables.billing import PurchaseRow, ReversalRow, SubscriptionRow
from db.tables.keys import ProjectRow
from domain.billing.stripe_events import PaidCheckout, Reversal, ReversalKind, Subscription, Version

_PAYMENT_LOCK_NAMESPACE = 0x70617973


async def add_purchase(session: Session, session_id: str, project_id: int, amount: int) -> None:
    await session.exec(insert(PurchaseRow).values(session_id=session_id, project_id=project_id, amount=amount))


async def lock_payment(session: Session, payment_intent: str) -> None:
    """Take an advisory lock, because a payment and its refund can arrive together before any row names them."""
    await session.exec(select(func.pg_advisory_xact_lock(_PAYMENT_LOCK_NAMESPACE, func.hashtext(payment_intent))))


async def mark_paid(session: Session, checkout: PaidCheckout) -> PurchaseRow | None:
    """Return the purchase, or None if this server did not create it or it was already paid."""
    unpaid = update(PurchaseRow).filter_by(session_id=checkout.session_id, payment_intent=None)
    return await session.scalar(unpaid.values(payment_intent=checkout.payment_intent).returning(PurchaseRow))


async def find_purchase(session: Session, payment_intent: str) -> PurchaseRow | None:
    return (await session.exec(select(PurchaseRow).filter_by(payment_intent=payment_intent))).first()


async def set_reversed_amounts(session: Session, payment_intent: str, refunded: int, disputed: int) -> None:
    purchase = update(PurchaseRow).filter_by(payment_intent=payment_intent)
    await session.exec(purchase.values(refunded=refunded, disputed=disputed))


async def save_reversal(session: Session, reversal: Reversal) -> None:
    row = insert(ReversalRow).values(payment_intent=reversal.payment_intent, id=reversal.id, kind=reversal.kind)
    await _upsert_if_newer(session, row, reversal.version, amount=reversal.amount)


async def list_reversals(session: Session, payment_intent: str) -> list[Reversal]:
    return [
        Reversal(payment_intent, row.id, ReversalKind(row.kind), row.amount, Version(row.as_of, row.stage))
        for row in await session.exec(select(ReversalRow).filter_by(payment_intent=payment_intent))
    ]


async def find_owner(session: Session, subscription: Subscription) -> ProjectRow | None:
    """Return the project that had the subscription's name when it was first seen. It may be renamed or deleted."""
    known = (await session.exec(select(SubscriptionRow.project_ids).filter_by(id=subscription.id))).first() or {}
    name = subscription.project or ""
    wanted = {"id": known[name]} if name in known else {"name": name}
    return (await session.exec(select(ProjectRow).filter_by(**wanted))).first()


async def save_subscription(
    session: Session, subscription: Subscription, owner: ProjectRow | None, *, pays: bool
) -> bool:
    """Return False if a newer state is stored. An ended subscription is kept, so that a late event can't revive it."""
    row = insert(SubscriptionRow).values(id=subscription.id, customer=subscription.customer)
    project_id = owner.id if owner and pays else None
    project_ids = {subscription.project: owner.id} if owner else {}
    return await _upsert_if_newer(session, row, subscription.version, project_id=project_id, project_ids=project_ids)


async def detach_subscriptions(session: Session, project_id: int) -> list[SubscriptionRow]:
    """Stop charging the project's calls to its subscriptions, and return them."""
    statement = update(SubscriptionRow).filter_by(project_id=project_id).values(project_id=None)
    return list(await session.scalars(statement.returning(SubscriptionRow)))


async def reattach_subscription(session: Session, project_id: int, detached: SubscriptionRow) -> None:
    """Undo `detach_subscriptions`, unless an event has changed the subscription since."""
    unchanged = update(SubscriptionRow).filter_by(id=detached.id, as_of=detached.as_of, stage=detached.stage)
    await session.exec(unchanged.values(project_id=project_id))


async def _upsert_if_newer(session: Session, row: Insert, version: Version, **changes: object) -> bool:
    changes |= version._asdict()
    row, stored = row.values(changes), row.table.c
    is_newer = tuple_(row.excluded.as_of, row.excluded.stage) > tuple_(stored.as_of, stored.stage)
    upsert = row.on_conflict_do_update(index_elements=row.table.primary_key, set_=changes, where=is_newer)
    return await session.scalar(upsert.returning(stored.id)) is not None
