"""The x402 types that the interfaces, resolvers and database share."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Json = dict[str, Any]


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
