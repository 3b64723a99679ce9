"""A project's credits, and what it has spent."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from domain.billing.config import PaymentMethod
from domain.billing.money import CENT, USDC, format_usdc
from domain.common.inputs import Input

# The minimum is Stripe's smallest charge in dollars. The maximum guards against typos.
MIN_PURCHASE = 50 * CENT
MAX_PURCHASE = 10_000 * USDC
USAGE_DAYS = 30


class LedgerKind(StrEnum):
    GRANT = "grant"
    PURCHASE = "purchase"
    CHARGE = "charge"
    REFUND = "refund"
    DISPUTE = "dispute"


class LedgerEntry(BaseModel):
    seq: int
    kind: LedgerKind
    amount: int
    balance: int
    reference: str | None
    created_at: datetime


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
    enabled: bool
    balance: int
    held: int
    methods: list[PaymentMethod]
    sells_credits: bool
    has_card: bool


class ToolUsage(BaseModel):
    tool: str
    calls: int
    cached: int
    failed: int
    cost: int


class UsageRequest(Input):
    days: int = Field(USAGE_DAYS, ge=1, le=366)


def _check_purchase_amount(amount: int) -> int:
    if not MIN_PURCHASE <= amount <= MAX_PURCHASE or amount % CENT:
        raise ValueError(
            f"must be whole cents from {format_usdc(MIN_PURCHASE)} to {format_usdc(MAX_PURCHASE)} USDC, "
            f"in micro-USDC: {5 * USDC} buys 5 USDC"
        )
    return amount


class Purchase(Input):
    amount: Annotated[int, AfterValidator(_check_purchase_amount)]
