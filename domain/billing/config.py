"""The payment methods that the operator has configured."""

from dataclasses import dataclass, field

from domain.common.inputs import Choice


class PaymentMethod(Choice):
    """A way to pay for the reputation tools."""

    CREDITS = "credits", "From the project's prepaid balance."
    CARD = "card", "On the invoice of the project's Stripe subscription, when credits fall short."
    X402 = "x402", "With a payment that comes with the call, over REST or MCP."


@dataclass(frozen=True, slots=True)
class CardPlan:
    # The id of a metered price, and the event name of its meter.
    price: str
    meter: str


@dataclass(frozen=True, slots=True)
class StripeConfig:
    key: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    # Overrides the base URL of Stripe's API.
    url: str | None = None
    card: CardPlan | None = None
    # The signing secret of the destination for the meter's thin events.
    meter_webhook_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class CoinbaseKey:
    id: str
    secret: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class X402Config:
    facilitator_url: str
    network: str
    pay_to: str
    facilitator_key: str | None = field(default=None, repr=False)
    # The calls per minute allowed from one IP address without a key. 0 disables the limit.
    rate_limit: int = 0
    coinbase_key: CoinbaseKey | None = None

    @property
    def is_solana(self) -> bool:
        return self.network.startswith("solana:")


@dataclass(frozen=True, slots=True)
class BillingConfig:
    stripe: StripeConfig | None = None
    x402: X402Config | None = None

    @property
    def card(self) -> CardPlan | None:
        return self.stripe.card if self.stripe else None

    @property
    def methods(self) -> list[PaymentMethod]:
        offered = {PaymentMethod.CREDITS: True, PaymentMethod.CARD: self.card, PaymentMethod.X402: self.x402}
        return [method for method, enabled in offered.items() if enabled]

    def payment_instructions(self) -> str:
        ways = ["add credits with the buyCredits mutation" if self.stripe else "ask the operator for credits"]
        if self.card:
            ways.append("pay by card with the subscribeByCard mutation")
        if self.x402:
            ways.append("send an x402 payment over REST or MCP")
        return f"To pay, {', or '.join(ways)}."
