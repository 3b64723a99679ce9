"""The progress of the Stripe Checkout sessions that this server opens."""

from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple


class CheckoutState(StrEnum):
    # Stripe has sent no event about it.
    OPEN = "open"
    # The buyer has finished, but the money or the subscription has not arrived.
    PROCESSING = "processing"
    CONFIRMED = "confirmed"
    FAILED = "failed"


# The unfinished states, and how long each lasts if no event comes. A session expires, and a bank debit is slow.
LIFETIMES = {CheckoutState.OPEN: timedelta(days=1), CheckoutState.PROCESSING: timedelta(days=14)}


class CheckoutStatus(NamedTuple):
    is_subscription: bool
    state: CheckoutState
    url: str
