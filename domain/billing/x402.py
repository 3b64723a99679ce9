"""x402 as the doors and the books see it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

Json = dict[str, Any]


@dataclass(slots=True)
class X402Exchange:
    """One call at a door that speaks x402. The door fills in the first two fields, and passes on the others."""

    resource_url: str
    # As it came: an object, or its JSON, plain or in base64.
    payment: object = None
    # What to pay, once the call has been refused for want of payment.
    challenge: Json | None = None
    # How settling went.
    receipt: Json | None = None


class PaymentState(StrEnum):
    # Verified, and its answer is being computed. No money has moved.
    CLAIMED = "claimed"
    # With the facilitator, whose verdict has not been recorded.
    SETTLING = "settling"
    SETTLED = "settled"
    # Refused on a second try, perhaps because the first went through. Only the chain can tell.
    IN_DOUBT = "in_doubt"


@dataclass(frozen=True, slots=True)
class Payment:
    """A payment that has been read and matches its price, but is not yet verified."""

    # The same for every spelling of what the chain would take as one transfer.
    fingerprint: str
    # Of the exact payment and price.
    digest: bytes
    payload: Json
    requirements: Json


class PaymentRefused(Exception):
    """Its text tells the payer why."""

    def __init__(self, reason: str, receipt: Json | None = None) -> None:
        super().__init__(reason)
        self.receipt = receipt
