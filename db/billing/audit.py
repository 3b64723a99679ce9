"""Whether the books balance, and what in them needs the operator. Reading changes nothing."""

from dataclasses import dataclass

from db.billing.meter import TOO_OLD_TO_REPEAT
from db.core.inspection import diagnostic_session
from db.core.session import Row
from domain.billing.config import PaymentMethod
from domain.billing.credits import LedgerKind
from domain.billing.x402 import PaymentState

# Each sum is kept in two places. One statement, so that both are read at one moment.
_DISCREPANCIES = f"""
    WITH sides (place, books, amount) AS (
        SELECT project_id, 'balance and ledger', balance FROM credit_accounts
        UNION ALL SELECT project_id, 'balance and ledger', -amount FROM credit_ledger
        UNION ALL SELECT project_id, 'ledger and usage log', amount FROM credit_ledger
            WHERE kind = '{LedgerKind.CHARGE}'
        UNION ALL SELECT project_id, 'ledger and usage log', cost FROM usage_logs
            WHERE method = '{PaymentMethod.CREDITS}'
        UNION ALL SELECT project_id, 'ledger and purchases', amount FROM credit_ledger
            WHERE kind IN ('{LedgerKind.PURCHASE}', '{LedgerKind.REFUND}', '{LedgerKind.DISPUTE}')
        UNION ALL SELECT project_id, 'ledger and purchases', refunded + disputed - amount FROM stripe_purchases
            WHERE payment_intent IS NOT NULL
        UNION ALL SELECT project_id, 'meter outbox and usage log', amount FROM meter_outbox
        UNION ALL SELECT project_id, 'meter outbox and usage log', -cost FROM usage_logs
            WHERE method = '{PaymentMethod.CARD}'
        UNION ALL SELECT NULL, 'x402 payments and usage log', amount FROM x402_payments
            WHERE state = '{PaymentState.SETTLED}'
        UNION ALL SELECT NULL, 'x402 payments and usage log', -cost FROM usage_logs
            WHERE method = '{PaymentMethod.X402}'
    )
    SELECT books || coalesce(' of the project ' || name, '') FROM sides LEFT JOIN projects ON id = place
    GROUP BY place, name, books HAVING sum(amount) <> 0 ORDER BY 1
"""
_STUCK_USAGE = f"""
    SELECT id, customer, amount, last_error, {TOO_OLD_TO_REPEAT} AS given_up FROM meter_outbox
    WHERE sent_at IS NULL AND attempts > 0 AND created_at < now() - interval '10 minutes' ORDER BY created_at LIMIT 20
"""
_UNRESOLVED_PAYMENTS = f"""
    SELECT fingerprint, payer, amount FROM x402_payments
    WHERE state = '{PaymentState.IN_DOUBT}' OR (state = '{PaymentState.SETTLING}' AND leased_until <= now())
    ORDER BY created_at DESC LIMIT 20
"""


@dataclass(frozen=True, slots=True)
class Audit:
    # The pairs of records that disagree.
    discrepancies: list[str]
    stuck_usage: list[Row]
    unresolved_payments: list[Row]


async def audit_books(url: str) -> Audit:
    async with diagnostic_session(url, "120s") as session:
        return Audit(
            await session.fetch_values(_DISCREPANCIES),
            await session.fetch_all(_STUCK_USAGE),
            await session.fetch_all(_UNRESOLVED_PAYMENTS),
        )
