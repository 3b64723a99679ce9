"""Read-only consistency checks of the billing tables, for `doctor`."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Select, literal, null, union_all
from sqlmodel import col, func, select

from db.billing.meter import IS_UNSENT, TOO_OLD_TO_RETRY
from db.billing.x402 import SETTLEMENT_INTERRUPTED
from db.core.inspection import diagnostic_session
from db.core.session import Row, Session
from db.tables.billing import CreditAccountRow, LedgerRow, MeterOutboxRow, PurchaseRow, X402PaymentRow
from db.tables.keys import ProjectRow
from db.tables.reputation_queries import UsageRow
from domain.billing.config import PaymentMethod
from domain.billing.credits import LedgerKind
from domain.billing.x402 import PaymentState

_LEDGER = select(LedgerRow.project_id, LedgerRow.amount)
_USAGE = select(UsageRow.project_id, -UsageRow.cost)
_PURCHASE_KINDS = (LedgerKind.PURCHASE, LedgerKind.REFUND, LedgerKind.DISPUTE)
_PURCHASES = select(PurchaseRow.project_id, PurchaseRow.refunded + PurchaseRow.disputed - PurchaseRow.amount)
# Each total is stored in two tables. One query of a pair negates its amounts, so a project's sum must be zero.
_PAIRS: dict[str, list[Select[Any, Any]]] = {
    "balance and ledger": [select(CreditAccountRow.project_id, -CreditAccountRow.balance), _LEDGER],
    "ledger and usage log": [
        _LEDGER.filter_by(kind=LedgerKind.CHARGE),
        select(UsageRow.project_id, UsageRow.cost).filter_by(method=PaymentMethod.CREDITS),
    ],
    "ledger and purchases": [
        _LEDGER.where(col(LedgerRow.kind).in_(_PURCHASE_KINDS)),
        _PURCHASES.where(col(PurchaseRow.payment_intent).is_not(None)),
    ],
    "meter outbox and usage log": [
        select(MeterOutboxRow.project_id, MeterOutboxRow.amount),
        _USAGE.filter_by(method=PaymentMethod.CARD),
    ],
    "x402 payments and usage log": [
        select(null(), col(X402PaymentRow.amount)).where(X402PaymentRow.state == PaymentState.SETTLED),
        select(null(), -col(UsageRow.cost)).where(UsageRow.method == PaymentMethod.X402),
    ],
}
_STUCK_USAGE = (
    select(MeterOutboxRow, TOO_OLD_TO_RETRY)
    .where(IS_UNSENT, MeterOutboxRow.attempts > 0, MeterOutboxRow.created_at < func.now() - timedelta(minutes=10))
    .order_by(col(MeterOutboxRow.created_at))
)
_REJECTED_USAGE = (
    select(MeterOutboxRow)
    .where(col(MeterOutboxRow.rejection).is_not(None))
    .order_by(col(MeterOutboxRow.created_at).desc())
)
_UNRESOLVED_PAYMENTS = (
    select(X402PaymentRow)
    .where(SETTLEMENT_INTERRUPTED | (X402PaymentRow.state == PaymentState.IN_DOUBT))
    .order_by(col(X402PaymentRow.created_at).desc())
)


@dataclass(frozen=True, slots=True)
class Audit:
    # The pairs of tables whose totals disagree.
    discrepancies: list[str]
    stuck_usage: list[Row]
    rejected_usage: list[Row]
    unresolved_payments: list[Row]


async def audit_billing(url: str) -> Audit:
    async with diagnostic_session(url, "120s") as session:
        return Audit(
            await _find_discrepancies(session),
            [row.model_dump() | {"given_up": too_old} for row, too_old in await session.exec(_STUCK_USAGE.limit(20))],
            [row.model_dump() for row in await session.exec(_REJECTED_USAGE.limit(20))],
            [row.model_dump() for row in await session.exec(_UNRESOLVED_PAYMENTS.limit(20))],
        )


async def _find_discrepancies(session: Session) -> list[str]:
    """Compare all the pairs in one statement, so that they are read from one snapshot."""
    sides = [side.add_columns(literal(name)) for name, pair in _PAIRS.items() for side in pair]
    rows = union_all(*sides).subquery()
    project_id, amount, name = rows.c
    label = name + func.coalesce(" of the project " + col(ProjectRow.name), "")
    query = select(label).select_from(rows).outerjoin(ProjectRow, col(ProjectRow.id) == project_id)
    return sorted(await session.exec(query.group_by(project_id, ProjectRow.name, name).having(func.sum(amount) != 0)))
