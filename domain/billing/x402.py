"""The x402 types that the interfaces, resolvers and database share."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from domain.common.errors import Unavailable

Json = dict[str, Any]

# The failures after which no money can move: a check made before broadcasting, a reverted transaction, an expired one.
_FINAL_REASON = re.compile(
    r"invalid_(scheme|network|x402_version|payment_requirements|payload|exact_(evm|svm)_(permit2_)?payload\w*)"
    r"|\w*(insufficient_funds|insufficient_balance|simulation_failed|deadline_expired|allowance_required)"
    r"|settle_exact_(failed_onchain|svm_block_height_exceeded)"
)


@dataclass(slots=True)
class X402Exchange:
    """The x402 data of one request. The interface sets the first two fields, and sends the others to the client."""

    resource_url: str
    # The payment as received: an object, JSON text, or base64 of JSON text.
    payment: object = None
    # The payment requirements, set when the call fails with `PaymentRequired`.
    challenge: Json | None = None
    # The facilitator's settlement response.
    receipt: Json | None = None


class PaymentState(StrEnum):
    # The payment is verified and the answer is being computed. No money has moved.
    CLAIMED = "claimed"
    # The payment was sent for settlement, and the result is not yet recorded.
    SETTLING = "settling"
    SETTLED = "settled"
    # A retry was refused, possibly because the first attempt succeeded. Only the chain can tell.
    IN_DOUBT = "in_doubt"


@dataclass(frozen=True, slots=True)
class Payment:
    """A parsed payment that matches its price, but is not yet verified."""

    # Identifies the on-chain transfer, however the payment is encoded.
    fingerprint: str
    # A hash of the exact payload and price.
    digest: bytes
    payload: Json
    requirements: Json


class PaymentRefused(Exception):
    """A rejected payment. The message is shown to the payer."""

    def __init__(self, reason: str, receipt: Json | None = None) -> None:
        super().__init__(reason)
        self.receipt = receipt


class SettlementPending(Unavailable):
    """A failed settlement that may have moved the money, or still may."""

    def __init__(self, reason: str, transaction: str | None) -> None:
        subject = f"The payment's transaction {transaction}" if transaction else "The payment"
        super().__init__(f"{subject} is not confirmed yet ({reason}).", 2)
        self.transaction = transaction


def is_final(reason: str, *, is_retry: bool) -> bool:
    """Return whether settling again is pointless. Facilitators add reasons, so an unknown one is not final."""
    # A spent nonce may mean that our own transfer went through. It is final only on a retry, which is then recorded
    # as in doubt.
    return bool(_FINAL_REASON.fullmatch(reason)) or (is_retry and reason.endswith("nonce_already_used"))
