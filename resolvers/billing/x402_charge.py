"""Charge a call to the x402 payment sent with it. Verification precedes the answer, and settlement follows it."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from db.billing import x402
from db.core.database import Database
from db.reputation.usage import Usage, log_usage
from domain.billing.config import PaymentMethod
from domain.billing.money import format_usdc
from domain.billing.x402 import Payment, PaymentRefused, PaymentState, SettlementPending, X402Exchange
from domain.common.errors import PaymentRequired, Unavailable
from domain.feedback.repairs import storable
from providers.payments.x402_facilitator import Facilitator
from resolvers.billing.charge import LEASE, Charge

logger = logging.getLogger("backchannel")

_ALREADY_USED = "it has been used already, or another call is using it"
_RECORD_ATTEMPTS = 3


class X402Charge(Charge):
    _payment: Payment

    def __init__(self, db: Database, facilitator: Facilitator, exchange: X402Exchange, tool: str, price: int) -> None:
        super().__init__(db)
        self._facilitator = facilitator
        self._exchange = exchange
        self._tool = tool
        self._price = price
        self._is_claimed = False
        # Whether the facilitator may have moved the money, in this call or in one that it resumes.
        self._may_be_paid = False

    async def authorize(self) -> None:
        with self._translate_refusals():
            self._payment = await self._facilitator.parse_payment(self._exchange.payment, self._price)
            await self._claim()
        self._is_claimed = True
        self.start_renewing(lambda session: x402.extend_lease(session, self._payment, self.call_id, LEASE))

    async def capture(self, usage: Usage) -> None:
        with self._translate_refusals():
            if not await self._set_state(PaymentState.SETTLING):
                raise PaymentRefused(_ALREADY_USED)
            is_retry, self._may_be_paid = self._may_be_paid, True
            try:
                receipt = await self._facilitator.settle_payment(self._payment, is_retry=is_retry)
            except Unavailable as error:
                if isinstance(error, SettlementPending) and error.transaction:
                    async with self.db.session() as session:
                        await x402.note_transaction(session, self._payment, error.transaction)
                advice = "It may still be taken, so send this same payment again for the answer, not a new one."
                raise Unavailable(f"{error.message} {advice}", error.retry_after) from None
            except PaymentRefused:
                self._may_be_paid = is_retry
                if is_retry:
                    await self._set_state(PaymentState.IN_DOUBT)
                raise
            if not await self._record(usage, storable(receipt["transaction"])):
                raise PaymentRefused(_ALREADY_USED)
        self._exchange.receipt = receipt

    async def release(self, usage: Usage) -> None:
        # Anyone can send an invalid payment without a key, so such calls are not logged.
        if usage.project_id is None and not self._is_claimed:
            return
        async with self.db.session() as session:
            if self._may_be_paid:
                await x402.extend_lease(session, self._payment, self.call_id, timedelta(0))
            elif self._is_claimed:
                await x402.delete_claim(session, self._payment, self.call_id)
            await log_usage(session, usage)

    async def _claim(self) -> None:
        async with self.db.session() as session:
            state = await x402.read_state(session, self._payment)
            # Skip verification, which passed before and would now fail if the transfer has completed.
            if state is PaymentState.SETTLING and await x402.resume(session, self._payment, self.call_id, LEASE):
                self._may_be_paid = True
                return
        if state is not None:
            raise PaymentRefused(_ALREADY_USED)
        # Verify before claiming, so that nobody can block another payer's nonce.
        payer = await self._facilitator.verify_payment(self._payment)
        async with self.db.session() as session:
            if not await x402.claim(session, self._payment, self.call_id, payer, self._price, LEASE):
                raise PaymentRefused(_ALREADY_USED)

    async def _set_state(self, state: PaymentState) -> bool:
        async with self.db.session() as session:
            return await x402.set_state(session, self._payment, self.call_id, state)

    async def _record(self, usage: Usage, transaction: str) -> bool:
        """Return False if another call used the payment. It has been collected, so a database outage returns True."""
        for _ in range(_RECORD_ATTEMPTS):
            try:
                async with self.db.transaction() as session:
                    if is_ours := await x402.mark_settled(session, self._payment, self.call_id, transaction):
                        await log_usage(session, usage, self._price, PaymentMethod.X402)
                return is_ours
            except Unavailable:
                await asyncio.sleep(1)
        logger.error("a settled x402 payment was not recorded", extra={"transaction": transaction})
        return True

    @contextmanager
    def _translate_refusals(self) -> Iterator[None]:
        try:
            yield
        except PaymentRefused as refusal:
            self._exchange.receipt = refusal.receipt
            doubt = " An earlier try may have taken it, which the operator can check." if self._may_be_paid else ""
            price = f"{self._tool} costs {format_usdc(self._price)} USDC."
            raise PaymentRequired(f"The x402 payment was refused: {refusal}.{doubt} {price}") from None
