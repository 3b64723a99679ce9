"""What Stripe's events say. They come in any order and more than once, so each is read as a state, never a step."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from domain.billing.money import CENT

CURRENCY = "usd"
# The key in a subscription's metadata that names its project.
PROJECT_KEY = "backchannel_project"

_PAID_EVENTS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_UNDONE_REFUNDS = ("failed", "canceled")
_CLOSED_DISPUTES = ("won", "lost", "prevented", "warning_closed")
_PAYING = ("active", "trialing")
_SUBSCRIPTION_STAGES = {"incomplete": 0, "trialing": 1, "active": 1, "canceled": 3, "incomplete_expired": 3}
_LAPSED_STAGE = 2


class Version(NamedTuple):
    """Orders the states of one object. Events are dated to the second, so a later stage of life breaks a tie."""

    as_of: int
    stage: int


@dataclass(frozen=True, slots=True)
class PaidSession:
    session_id: str
    payment_intent: str


class ReversalKind(StrEnum):
    REFUND = "refund"
    # A charge's running total of refunds.
    REFUND_TOTAL = "refund_total"
    DISPUTE = "dispute"


@dataclass(frozen=True, slots=True)
class Reversal:
    """Money that has gone back to a buyer. The amount is 0 once a refund has failed or a dispute is won."""

    payment_intent: str
    id: str
    kind: ReversalKind
    amount: int
    version: Version


@dataclass(frozen=True, slots=True)
class Subscription:
    id: str
    customer: str
    project: str | None
    prices: frozenset[str]
    is_paying: bool
    version: Version


Fact = PaidSession | Reversal | Subscription


def fact_in(event: Mapping[str, Any]) -> Fact | None:
    """None for an event that has no bearing on the books."""
    subject, at = event["data"]["object"], int(event["created"])
    kind = subject.get("object")
    if kind == "subscription":
        return _subscription(subject, at)
    if not (payment := subject.get("payment_intent")):
        return None
    if event["type"] in _PAID_EVENTS and subject["payment_status"] == "paid":
        return PaidSession(subject["id"], payment)
    if event["type"] == "charge.refunded":
        total = int(subject["amount_refunded"]) * CENT
        return Reversal(payment, subject["id"], ReversalKind.REFUND_TOTAL, total, Version(at, total))
    if kind == "refund":
        is_undone = subject["status"] in _UNDONE_REFUNDS
        amount = 0 if is_undone else int(subject["amount"]) * CENT
        return Reversal(payment, subject["id"], ReversalKind.REFUND, amount, Version(at, int(is_undone)))
    if kind == "dispute":
        amount = int(subject["amount"]) * CENT if _has_taken_funds(subject) else 0
        return Reversal(payment, subject["id"], ReversalKind.DISPUTE, amount, Version(at, _dispute_stage(subject)))
    return None


def taken_back(paid: int, reversals: Collection[Reversal]) -> tuple[int, int]:
    """How much of a purchase is refunded, and how much more is disputed. Together they never exceed it."""
    refunds = [each for each in reversals if each.kind is ReversalKind.REFUND]
    # A total from before a refund failed still counts that refund.
    last_failure = max((refund.version.as_of for refund in refunds if not refund.amount), default=0)
    totals = [
        each.amount
        for each in reversals
        if each.kind is ReversalKind.REFUND_TOTAL and each.version.as_of > last_failure
    ]
    refunded = min(paid, max([sum(refund.amount for refund in refunds), *totals]))
    disputed = sum(each.amount for each in reversals if each.kind is ReversalKind.DISPUTE)
    return refunded, min(paid - refunded, disputed)


def _has_taken_funds(dispute: Mapping[str, Any]) -> bool:
    status: str = dispute["status"]
    if status == "prevented":
        # It was either blocked or paid off, and only its transactions tell which.
        return bool(sum(moved["amount"] for moved in dispute.get("balance_transactions") or ()) < 0)
    # A warning is an inquiry, for which the bank takes nothing.
    return status != "won" and not status.startswith("warning_")


def _dispute_stage(dispute: Mapping[str, Any]) -> int:
    if dispute["status"] in _CLOSED_DISPUTES:
        return 2
    return 0 if dispute["status"].startswith("warning_") else 1


def _subscription(subject: Mapping[str, Any], at: int) -> Subscription:
    return Subscription(
        id=subject["id"],
        customer=subject["customer"],
        project=(subject.get("metadata") or {}).get(PROJECT_KEY),
        prices=frozenset(item["price"]["id"] for item in subject["items"]["data"]),
        is_paying=subject["status"] in _PAYING,
        version=Version(at, _SUBSCRIPTION_STAGES.get(subject["status"], _LAPSED_STAGE)),
    )
