"""The state of each x402 payment, which all processes share so that none accepts a payment twice."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import Update, delete, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.session import Session
from db.tables.billing import X402PaymentRow as PaymentRow
from domain.billing.x402 import Payment, PaymentState

_LEASE_EXPIRED = col(PaymentRow.leased_until) <= func.now()
_CLAIM_EXPIRED = (col(PaymentRow.state) == PaymentState.CLAIMED) & _LEASE_EXPIRED
_UNSETTLED = col(PaymentRow.state) != PaymentState.SETTLED
SETTLEMENT_INTERRUPTED = (col(PaymentRow.state) == PaymentState.SETTLING) & _LEASE_EXPIRED


async def read_state(session: Session, payment: Payment) -> PaymentState | None:
    """Return None if the payment is new, or its claim has expired."""
    query = select(PaymentRow.state).where(PaymentRow.fingerprint == payment.fingerprint, ~_CLAIM_EXPIRED)
    return next(map(PaymentState, await session.exec(query)), None)


async def claim(
    session: Session, payment: Payment, call_id: UUID, payer: str | None, amount: int, lease: timedelta
) -> bool:
    """Return False if another call has claimed the payment."""
    values = {"digest": payment.digest, "call_id": call_id, "leased_until": func.now() + lease, "amount": amount}
    row = insert(PaymentRow).values(fingerprint=payment.fingerprint, state=PaymentState.CLAIMED, payer=payer, **values)
    upsert = row.on_conflict_do_update(index_elements=["fingerprint"], set_=values, where=_CLAIM_EXPIRED)
    return await session.scalar(upsert.returning(col(PaymentRow.call_id))) is not None


async def resume(session: Session, payment: Payment, call_id: UUID, lease: timedelta) -> bool:
    """Take over an identical payment from a call that never learned whether it was settled."""
    statement = _update(payment).filter_by(digest=payment.digest).where(SETTLEMENT_INTERRUPTED)
    return (await session.exec(statement.values(call_id=call_id, leased_until=func.now() + lease))).rowcount > 0


async def extend_lease(session: Session, payment: Payment, call_id: UUID, lease: timedelta) -> None:
    await session.exec(_update(payment).filter_by(call_id=call_id).values(leased_until=func.now() + lease))


async def set_state(session: Session, payment: Payment, call_id: UUID, state: PaymentState) -> bool:
    """Return False if another call has taken the payment over."""
    statement = _update(payment).filter_by(call_id=call_id).where(_UNSETTLED).values(state=state)
    return (await session.exec(statement)).rowcount > 0


async def note_transaction(session: Session, payment: Payment, transaction: str) -> None:
    await session.exec(_update(payment).where(_UNSETTLED).values(transaction=transaction))


async def mark_settled(session: Session, payment: Payment, call_id: UUID, transaction: str) -> bool:
    """Assign the payment to the first call that records its settlement. Return False for any other call."""
    values = {"state": PaymentState.SETTLED, "call_id": call_id, "transaction": transaction}
    statement = _update(payment).where(_UNSETTLED | (col(PaymentRow.call_id) == call_id)).values(values)
    return (await session.exec(statement)).rowcount > 0


async def delete_claim(session: Session, payment: Payment, call_id: UUID) -> None:
    await session.exec(delete(PaymentRow).filter_by(fingerprint=payment.fingerprint, call_id=call_id).where(_UNSETTLED))


def _update(payment: Payment) -> Update:
    return update(PaymentRow).filter_by(fingerprint=payment.fingerprint)
