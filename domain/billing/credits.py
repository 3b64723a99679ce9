"""A project's credits, and what it has spent."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from domain.billing.config import PaymentMethod
from domain.billing.money import CENT, USDC, format_usdc
from domain.common.fields import BigInt
from domain.common.inputs import Choice, Input, ListInput

# The minimum is Stripe's smallest charge in dollars. The maximum guards against typos.
MIN_PURCHASE = 50 * CENT
MAX_PURCHASE = 10_000 * USDC
USAGE_DAYS = 30


class LedgerKind(Choice):
    """Why a balance changed."""

    GRANT = "grant", "The operator gave credits, or took them back."
    PURCHASE = "purchase", "Credits were bought through Stripe."
    CHARGE = "charge", "A call was answered."
    REFUND = "refund", "A purchase was refunded, or its refund failed."
    DISPUTE = "dispute", "A purchase was disputed, or its dispute ended in the seller's favour."


class LedgerEntry(BaseModel):
    """A change of a project's balance. No entry is ever altered."""

    seq: BigInt = Field(description="Its place in the project's ledger, from 1.")
    kind: LedgerKind = Field(description="Why it was made.")
    amount: BigInt = Field(description="The change in micro-USDC; negative when credits were taken.")
    balance: BigInt = Field(description="The balance after it.")
    reference: str | None = Field(description="A charge's id in the usage log, or Stripe's id of the payment.")
    created_at: datetime = Field(description="When it was made.")


@dataclass(frozen=True, slots=True)
class Funds:
    """A project's credits and card."""

    balance: int
    # The credits reserved for running calls.
    held: int
    # The Stripe customer id, if the project has an active subscription.
    customer: str | None

    @property
    def available(self) -> int:
        return self.balance - self.held

    def __str__(self) -> str:
        held = f", of which {format_usdc(self.held)} is held for calls under way" if self.held else ""
        return f"{format_usdc(self.balance)} USDC{held}"


class Account(BaseModel):
    """How a project pays for the reputation tools. Money is micro-USDC: 1000000 is one USDC."""

    enabled: bool = Field(description="False when queries are free.")
    balance: BigInt = Field(description="The credits left. A refund or a dispute can take it below zero.")
    held: BigInt = Field(description="The part of the balance that is set aside for answers being computed.")
    methods: list[PaymentMethod] = Field(description="The ways to pay that the server takes.")
    sells_credits: bool = Field(description="Whether `buyCredits` is on offer.")
    has_card: bool = Field(description="Whether the project has a subscription in force.")


class ToolUsage(BaseModel):
    """A project's calls of one reputation tool."""

    tool: str = Field(description="The tool's name.")
    calls: BigInt = Field(description="How many there were.")
    cached: BigInt = Field(description="How many were answered from the cache.")
    failed: BigInt = Field(description="How many failed or were refused, and so cost nothing.")
    cost: BigInt = Field(description="What they cost in micro-USDC, by all ways of paying.")


class UsageRequest(ListInput):
    days: int = Field(USAGE_DAYS, ge=1, le=366, description="How far back to count: 1 to 366.")


def _check_purchase_amount(amount: int) -> int:
    if not MIN_PURCHASE <= amount <= MAX_PURCHASE or amount % CENT:
        raise ValueError(
            f"must be whole cents from {format_usdc(MIN_PURCHASE)} to {format_usdc(MAX_PURCHASE)} USDC, "
            f"in micro-USDC: {5 * USDC} buys 5 USDC"
        )
    return amount


class Purchase(Input):
    amount: Annotated[BigInt, AfterValidator(_check_purchase_amount)] = Field(
        description="Micro-USDC, in whole cents: 0.50 to 10,000 USDC."
    )


class Checkout(BaseModel):
    """A Stripe Checkout session."""

    url: str = Field(description="The page to open in a browser. It leads back to the dashboard.")
