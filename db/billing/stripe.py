"""What Stripe has told us of purchases, their reversals, and subscriptions."""

from dataclasses import dataclass

from db.core.session import Session
from domain.billing.stripe_events import PaidSession, Reversal, ReversalKind, Subscription, Version

_PAYMENT_LOCKS = 0x70617973
_PURCHASE = "project_id, amount, refunded, disputed"
_IS_NEWER = "(excluded.as_of, excluded.stage) > (known.as_of, known.stage)"


@dataclass(frozen=True, slots=True)
class PaidPurchase:
    project_id: int
    amount: int
    refunded: int
    disputed: int


async def add_purchase(session: Session, session_id: str, project_id: int, amount: int) -> None:
    query = "INSERT INTO stripe_purchases (session_id, project_id, amount) VALUES (%s, %s, %s)"
    await session.run_sql(query, [session_id, project_id, amount])


async def lock_payment(session: Session, payment_intent: str) -> None:
    """Its purchase and a refund may arrive at once, before any row names it, and each must see the other."""
    await session.run_sql("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [_PAYMENT_LOCKS, payment_intent])


async def mark_paid(session: Session, checkout: PaidSession) -> PaidPurchase | None:
    """None if it is not ours, or was marked before."""
    query = f"""
        UPDATE stripe_purchases SET payment_intent = %s WHERE session_id = %s AND payment_intent IS NULL
        RETURNING {_PURCHASE}
    """
    rows = await session.fetch_all(query, [checkout.payment_intent, checkout.session_id])
    return PaidPurchase(**rows[0]) if rows else None


async def find_paid(session: Session, payment_intent: str) -> PaidPurchase | None:
    query = f"SELECT {_PURCHASE} FROM stripe_purchases WHERE payment_intent = %s"
    rows = await session.fetch_all(query, [payment_intent])
    return PaidPurchase(**rows[0]) if rows else None


async def mark_taken_back(session: Session, payment_intent: str, refunded: int, disputed: int) -> None:
    query = "UPDATE stripe_purchases SET refunded = %s, disputed = %s WHERE payment_intent = %s"
    await session.run_sql(query, [refunded, disputed, payment_intent])


async def keep_reversal(session: Session, reversal: Reversal) -> None:
    query = f"""
        INSERT INTO stripe_reversals AS known (payment_intent, id, kind, amount, as_of, stage)
        VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (payment_intent, id)
        DO UPDATE SET amount = excluded.amount, as_of = excluded.as_of, stage = excluded.stage WHERE {_IS_NEWER}
    """
    values = [reversal.payment_intent, reversal.id, reversal.kind.value, reversal.amount, *reversal.version]
    await session.run_sql(query, values)


async def reversals_of(session: Session, payment_intent: str) -> list[Reversal]:
    rows = await session.fetch_all("SELECT * FROM stripe_reversals WHERE payment_intent = %s", [payment_intent])
    return [
        Reversal(
            payment_intent, row["id"], ReversalKind(row["kind"]), row["amount"], Version(row["as_of"], row["stage"])
        )
        for row in rows
    ]


async def keep_subscription(session: Session, subscription: Subscription, pays_for: str | None) -> None:
    """One that pays for no project is kept too, so that a late event cannot bring it back."""
    query = f"""
        INSERT INTO stripe_subscriptions AS known (id, project_id, customer, as_of, stage)
        VALUES (%s, (SELECT id FROM projects WHERE name = %s), %s, %s, %s) ON CONFLICT (id)
        DO UPDATE SET project_id = excluded.project_id, as_of = excluded.as_of, stage = excluded.stage WHERE {_IS_NEWER}
    """
    await session.run_sql(query, [subscription.id, pays_for, subscription.customer, *subscription.version])
