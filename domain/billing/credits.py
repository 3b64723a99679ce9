"""A project's credits, and what it has spent."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from domain.billing.config import PaymentMethod
from domain.billing.money import CENT, USDC, format_usdc
from domain.common.inputs import Input

# Stripe's least charge in dollars, and a bound on a slip of the finger.
LEAST_PURCHASE = 50 * CENT
MOST_PURCHASE = 10_000 * USDC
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
    """What a project can pay with."""

    balance: int
    # Set aside for answers that are being computed.
    held: int
    # The Stripe customer of its subscription, if one is in force.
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


def _purchasable(amount: int) -> int:
    if not LEAST_PURCHASE <= amount <= MOST_PURCHASE or amount % CENT:
        raise ValueError(
            f"must be whole cents from {format_usdc(LEAST_PURCHASE)} to {format_usdc(MOST_PURCHASE)} USDC, "
            f"in micro-USDC: {5 * USDC} buys 5 USDC"
        )
    return amount


class Purchase(Input):
    amount: Annotated[int, AfterValidator(_purchasable)]
