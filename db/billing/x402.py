"""x402 payments. A row is how every process knows that one is spent, or is being spent."""

from datetime import timedelta
from uuid import UUID

from db.core.session import Session
from domain.billing.x402 import Payment, PaymentState

_OF_CALL = "fingerprint = %(fingerprint)s AND call_id = %(call)s"


def _named(payment: Payment, call_id: UUID, **more: object) -> dict[str, object]:
    return {"fingerprint": payment.fingerprint, "digest": payment.digest, "call": call_id, **more}


async def taken_as(session: Session, payment: Payment) -> PaymentState | None:
    """None if it is new, or was claimed by a call that has died."""
    query = f"""
        SELECT state FROM x402_payments
        WHERE fingerprint = %s AND (state <> '{PaymentState.CLAIMED}' OR leased_until > now())
    """
    return next(map(PaymentState, await session.fetch_values(query, [payment.fingerprint])), None)


async def claim(
    session: Session, payment: Payment, call_id: UUID, payer: str | None, amount: int, lease: timedelta
) -> bool:
    """False if another call has it."""
    query = f"""
        INSERT INTO x402_payments AS known (fingerprint, digest, state, call_id, leased_until, payer, amount)
        VALUES (
            %(fingerprint)s, %(digest)s, '{PaymentState.CLAIMED}', %(call)s, now() + %(lease)s, %(payer)s, %(amount)s
        ) ON CONFLICT (fingerprint) DO UPDATE
        SET digest = excluded.digest, call_id = excluded.call_id, leased_until = excluded.leased_until,
            amount = excluded.amount
        WHERE known.state = '{PaymentState.CLAIMED}' AND known.leased_until <= now()
    """
    claimed = await session.run_sql(query, _named(payment, call_id, payer=payer, amount=amount, lease=lease))
    return claimed.rowcount > 0


async def resume(session: Session, payment: Payment, call_id: UUID, lease: timedelta) -> bool:
    """Takes over this very payment from a call that never learnt whether it was settled."""
    query = f"""
        UPDATE x402_payments SET call_id = %(call)s, leased_until = now() + %(lease)s
        WHERE fingerprint = %(fingerprint)s AND digest = %(digest)s AND state = '{PaymentState.SETTLING}'
            AND leased_until <= now()
    """
    return (await session.run_sql(query, _named(payment, call_id, lease=lease))).rowcount > 0


async def extend_lease(session: Session, payment: Payment, call_id: UUID, lease: timedelta) -> None:
    query = f"UPDATE x402_payments SET leased_until = now() + %(lease)s WHERE {_OF_CALL}"
    await session.run_sql(query, _named(payment, call_id, lease=lease))


async def move_on(session: Session, payment: Payment, call_id: UUID, state: PaymentState) -> bool:
    """False if another call has taken it over."""
    query = f"UPDATE x402_payments SET state = %(state)s WHERE {_OF_CALL} AND state <> '{PaymentState.SETTLED}'"
    return (await session.run_sql(query, _named(payment, call_id, state=state.value))).rowcount > 0


async def mark_settled(session: Session, payment: Payment, call_id: UUID, transaction: str) -> bool:
    """Whichever call first hears of the settlement has bought the answer. False for any other."""
    query = f"""
        UPDATE x402_payments SET state = '{PaymentState.SETTLED}', call_id = %(call)s, transaction = %(transaction)s
        WHERE fingerprint = %(fingerprint)s AND (state <> '{PaymentState.SETTLED}' OR call_id = %(call)s)
    """
    return (await session.run_sql(query, _named(payment, call_id, transaction=transaction))).rowcount > 0


async def forget(session: Session, payment: Payment, call_id: UUID) -> None:
    query = f"DELETE FROM x402_payments WHERE {_OF_CALL} AND state <> '{PaymentState.SETTLED}'"
    await session.run_sql(query, _named(payment, call_id))
