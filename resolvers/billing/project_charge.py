"""Charge a call to its project's credits, or to its card if the credits are insufficient."""

from db.billing import credits
from db.billing.meter import queue_card_usage
from db.reputation.usage import Usage, log_usage
from domain.billing.config import PaymentMethod
from domain.billing.credits import Funds, LedgerKind
from domain.billing.money import format_usdc
from domain.common.errors import PaymentRequired
from domain.reputation.tiers import Tier
from resolvers.billing.charge import LEASE, Charge
from resolvers.billing.service import PaymentService


class ProjectCharge(Charge):
    def __init__(self, payments: PaymentService, project_id: int, tool: str, tier: Tier) -> None:
        super().__init__(payments.db)
        self._payments = payments
        self._project_id = project_id
        self._tool = tool
        self._tier = tier
        self._has_hold = False
        # The Stripe customer to bill, if `reserve` fell back to the card.
        self._card_customer: str | None = None

    async def authorize(self) -> None:
        async with self.db.session() as session:
            funds = await credits.read_funds(session, self._project_id)
        if funds.available < self._tier.cached_price:
            self._require_card(funds)

    async def reserve(self) -> None:
        if self._has_hold or self._card_customer:
            return
        async with self._payments.account_transaction(self._project_id) as session:
            funds = await credits.lock_funds(session, self._project_id)
            if funds.available < self._tier.base_price:
                self._card_customer = self._require_card(funds)
                return
            await credits.add_hold(session, self._project_id, self.call_id, self._tier.base_price, LEASE)
        self._has_hold = True
        self.start_renewing(lambda session: credits.extend_hold(session, self._project_id, self.call_id, LEASE))

    async def capture(self, usage: Usage) -> None:
        cost = self._tier.cached_price if usage.cached else self._tier.base_price
        async with self._payments.account_transaction(self._project_id) as session:
            funds = await credits.lock_funds(session, self._project_id)
            is_held = self._has_hold and await credits.remove_hold(session, self._project_id, self.call_id)
            if is_held or funds.available >= cost:
                await credits.append_entry(session, self._project_id, LedgerKind.CHARGE, -cost, str(self.call_id))
                await log_usage(session, usage, cost, PaymentMethod.CREDITS)
            else:
                customer = self._card_customer or self._require_card(funds)
                await queue_card_usage(session, self._project_id, customer, self.call_id, cost)
                await log_usage(session, usage, cost, PaymentMethod.CARD)

    async def release(self, usage: Usage) -> None:
        async with self.db.session() as session:
            if self._has_hold:
                await credits.remove_hold(session, self._project_id, self.call_id)
            await log_usage(session, usage)

    def _require_card(self, funds: Funds) -> str:
        """Return the Stripe customer to bill, or raise `PaymentRequired` if the project has no card."""
        if funds.customer and self._payments.config.card:
            return funds.customer
        raise PaymentRequired(
            f"{self._tool} costs {self._tier.price_tag}, or {format_usdc(self._tier.cached_price)} "
            f"when its answer is cached. The project has {funds}. {self._payments.config.payment_instructions()}"
        )
