"""Parse Stripe's events. They arrive out of order and repeated, so each is read as a snapshot, not as a delta."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

from domain.billing.checkouts import CheckoutState
from domain.billing.money import CENT

CURRENCY = "usd"
# The key in a subscription's metadata that names its project.
PROJECT_KEY = "backchannel_project"

_PAID_EVENTS = ("checkout.session.completed", "checkout.session.async_payment_succeeded")
_UNPAID_EVENTS = {
    "checkout.session.completed": CheckoutState.PROCESSING,
    "checkout.session.async_payment_failed": CheckoutState.FAILED,
    "checkout.session.expired": CheckoutState.EXPIRED,
}
_METER_ERROR_EVENTS = ("v1.billing.meter.error_report_triggered", "v1.billing.meter.no_meter_found")
_FAILED_REFUND_STATUSES = ("failed", "canceled")
_CLOSED_DISPUTE_STATUSES = ("won", "lost", "prevented", "warning_closed")
_PAYING_STATUSES = ("active", "trialing")
_SUBSCRIPTION_STAGES = {"incomplete": 0, "trialing": 1, "active": 1, "canceled": 3, "incomplete_expired": 3}
_LAPSED_STAGE = 2


class Version(NamedTuple):
    """Orders an object's snapshots. Timestamps are in whole seconds, so the lifecycle stage breaks ties."""

    as_of: int
    stage: int


@dataclass(frozen=True, slots=True)
class PaidCheckout:
    session_id: str
    payment_intent: str


@dataclass(frozen=True, slots=True)
class UnpaidCheckout:
    session_id: str
    state: CheckoutState


@dataclass(frozen=True, slots=True)
class MeterErrorReport:
    """Stripe's notice that it rejected some usage. It holds only an id, with which the details are fetched."""

    event_id: str


class ReversalKind(StrEnum):
    REFUND = "refund"
    # A charge's running total of refunds.
    REFUND_TOTAL = "refund_total"
    DISPUTE = "dispute"


@dataclass(frozen=True, slots=True)
class Reversal:
    """Money returned to a buyer. The amount is 0 once a refund has failed or a dispute is won."""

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

    @property
    def checkout_state(self) -> CheckoutState:
        """The state of the checkout that made this subscription."""
        if self.is_paying:
            return CheckoutState.CONFIRMED
        is_starting = self.version.stage == _SUBSCRIPTION_STAGES["incomplete"]
        return CheckoutState.PROCESSING if is_starting else CheckoutState.FAILED


Snapshot = PaidCheckout | UnpaidCheckout | Reversal | Subscription | MeterErrorReport


def parse_event(event: Mapping[str, Any]) -> Snapshot | None:
    """Return None for an event that does not affect billing."""
    if event.get("object") == "v2.core.event":
        return MeterErrorReport(event["id"]) if event["type"] in _METER_ERROR_EVENTS else None
    subject, at = event["data"]["object"], int(event["created"])
    kind = subject.get("object")
    if kind == "subscription":
        return _subscription(subject, at)
    payment = subject.get("payment_intent")
    if payment and event["type"] in _PAID_EVENTS and subject["payment_status"] == "paid":
        return PaidCheckout(subject["id"], payment)
    if state := _UNPAID_EVENTS.get(event["type"]):
        return UnpaidCheckout(subject["id"], state)
    if not payment:
        return None
    if event["type"] == "charge.refunded":
        total = int(subject["amount_refunded"]) * CENT
        return Reversal(payment, subject["id"], ReversalKind.REFUND_TOTAL, total, Version(at, total))
    if kind == "refund":
        has_failed = subject["status"] in _FAILED_REFUND_STATUSES
        amount = 0 if has_failed else int(subject["amount"]) * CENT
        return Reversal(payment, subject["id"], ReversalKind.REFUND, amount, Version(at, int(has_failed)))
    if kind == "dispute":
        amount = int(subject["amount"]) * CENT if _has_taken_funds(subject) else 0
        return Reversal(payment, subject["id"], ReversalKind.DISPUTE, amount, Version(at, _dispute_stage(subject)))
    return None


def reversed_amounts(paid: int, reversals: Collection[Reversal]) -> tuple[int, int]:
    """Return the refunded and the disputed amount of a purchase. Their sum never exceeds `paid`."""
    refunds = [each for each in reversals if each.kind is ReversalKind.REFUND]
    # A running total that Stripe sent before a refund failed still includes that refund, so it is ignored.
    last_failure = max((refund.version.as_of for refund in refunds if not refund.amount), default=0)
    later = [each for each in reversals if each.version.as_of > last_failure]
    totals = [each.amount for each in later if each.kind is ReversalKind.REFUND_TOTAL]
    refunded = min(paid, max([sum(refund.amount for refund in refunds), *totals]))
    disputed = sum(each.amount for each in reversals if each.kind is ReversalKind.DISPUTE)
    return refunded, min(paid - refunded, disputed)


def _has_taken_funds(dispute: Mapping[str, Any]) -> bool:
    status: str = dispute["status"]
    if status == "prevented":
        # The dispute was either blocked or refunded, and only its balance transactions show which.
        return bool(sum(moved["amount"] for moved in dispute.get("balance_transactions") or ()) < 0)
    # A warning is an inquiry, which withdraws no funds.
    return status != "won" and not status.startswith("warning_")


def _dispute_stage(dispute: Mapping[str, Any]) -> int:
    if dispute["status"] in _CLOSED_DISPUTE_STATUSES:
        return 2
    return 0 if dispute["status"].startswith("warning_") else 1


def _subscription(subject: Mapping[str, Any], at: int) -> Subscription:
    return Subscription(
        id=subject["id"],
        customer=subject["customer"],
        project=(subject.get("metadata") or {}).get(PROJECT_KEY),
        prices=frozenset(item["price"]["id"] for item in subject["items"]["data"]),
        is_paying=subject["status"] in _PAYING_STATUSES,
        version=Version(at, _SUBSCRIPTION_STAGES.get(subject["status"], _LAPSED_STAGE)),
    )
