"""The progress of the Stripe Checkout sessions that this server opens."""

from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from domain.common.inputs import Choice


class CheckoutState(Choice):
    """How far a checkout has come."""

    OPEN = "open", "Stripe has sent no event about it."
    PROCESSING = "processing", "The buyer has finished, but the money or the subscription has not arrived."
    CONFIRMED = "confirmed", "It has been paid."
    FAILED = "failed", "The buyer finished, but the payment failed or was never confirmed."
    EXPIRED = "expired", "Its page was left unpaid."


# The unfinished states, and how long each lasts if no event comes. A session expires, and a bank debit is slow.
LIFETIMES = {CheckoutState.OPEN: timedelta(days=1), CheckoutState.PROCESSING: timedelta(days=14)}


class CheckoutStatus(BaseModel):
    """A Stripe Checkout session that was opened for the project."""

    id: str = Field(description="Stripe's id of the session.")
    is_subscription: bool = Field(description="Whether it is for paying by card, and not for credits.")
    state: CheckoutState = Field(description="How far it has come.")
    changed_at: datetime = Field(description="When it was opened, or when Stripe last told of it.")
    url: str = Field(description="Its page at Stripe.")
