"""Stripe, through its SDK."""

import asyncio
import importlib
import logging
from typing import TYPE_CHECKING, NamedTuple

from domain.billing.config import CardPlan, StripeTerms
from domain.billing.money import CENT, format_usdc
from domain.billing.stripe_events import CURRENCY, PROJECT_KEY, Fact, fact_in
from domain.common.errors import InvalidInput, Unavailable
from domain.common.jsontext import loads
from domain.feedback.redaction import redact
from domain.feedback.repairs import storable

if TYPE_CHECKING:
    from stripe import HTTPXClient, StripeClient, StripeError
    from stripe.params.checkout import SessionCreateParams

logger = logging.getLogger("backchannel")

ANSWER_WITHIN = 10.0
_STALE_AFTER = 300


class Checkout(NamedTuple):
    session_id: str
    url: str


class NotReported(Exception):
    def __init__(self, cause: str, *, unsure: bool) -> None:
        super().__init__(cause)
        # Stripe may have taken it all the same.
        self.unsure = unsure


class Stripe:
    def __init__(self, terms: StripeTerms) -> None:
        self._terms = terms
        self._http: HTTPXClient | None = None
        self._client: StripeClient | None = None

    async def load(self) -> "StripeClient":
        if self._client is None:
            await asyncio.to_thread(importlib.import_module, "stripe._stripe_client")
        if self._client is None:
            import stripe

            # It would otherwise write an id into the home folder, and send it along.
            stripe.enable_telemetry = False
            self._http = stripe.HTTPXClient(timeout=ANSWER_WITHIN)
            self._client = stripe.StripeClient(
                self._terms.key,
                base_addresses={"api": self._terms.url} if self._terms.url else None,
                http_client=self._http,
                # A retry would hide from the outbox that an attempt had gone unanswered.
                max_network_retries=0,
            )
        return self._client

    async def close(self) -> None:
        if self._http:
            await self._http.close_async()  # type: ignore[no-untyped-call]

    async def sell_credits(self, project: str, amount: int, return_url: str) -> Checkout:
        name = f"{format_usdc(amount)} USDC of Backchannel credits for {project}"
        return await self._open_checkout(
            {
                "mode": "payment",
                "line_items": [
                    {
                        "quantity": 1,
                        "price_data": {
                            "currency": CURRENCY,
                            "unit_amount": amount // CENT,
                            "product_data": {"name": name},
                        },
                    }
                ],
                # Refunds and disputes are read as cents, so the payment must stay in dollars.
                "adaptive_pricing": {"enabled": False},
                "payment_intent_data": {"metadata": {PROJECT_KEY: project}},
            },
            return_url,
        )

    async def sell_subscription(self, project: str, plan: CardPlan, return_url: str) -> Checkout:
        return await self._open_checkout(
            {
                "mode": "subscription",
                "line_items": [{"price": plan.price}],
                "subscription_data": {"metadata": {PROJECT_KEY: project}},
            },
            return_url,
        )

    async def report_usage(self, plan: CardPlan, customer: str, amount: int, identifier: str) -> None:
        """Undated, so that usage which is sent late goes on the open invoice and not on a closed one."""
        client = await self.load()
        from stripe import StripeError

        payload = {"stripe_customer_id": customer, "value": str(amount)}
        try:
            await client.v1.billing.meter_events.create_async(
                {"event_name": plan.meter, "identifier": identifier, "payload": payload}
            )
        except StripeError as error:
            # A repeat is refused, often with no code.
            is_repeat = f"already exists with identifier {identifier}" in str(error)
            if not is_repeat and error.code != "duplicate_meter_event":
                raise NotReported(_cause(error), unsure=not 400 <= (error.http_status or 0) < 500) from None

    async def read_event(self, body: bytes, signature: str | None) -> Fact | None:
        await self.load()
        from stripe import SignatureVerificationError, WebhookSignature

        try:
            WebhookSignature.verify_header(body, signature, self._terms.webhook_secret, _STALE_AFTER)
        except (SignatureVerificationError, ValueError, TypeError) as error:
            # The SDK's own words may quote the end of the secret.
            if str(error).startswith("Timestamp outside"):
                raise InvalidInput(f"The Stripe-Signature header is over {_STALE_AFTER} seconds old.") from None
            raise InvalidInput(
                "The Stripe-Signature header is missing, or was not made for this body with "
                "BACKCHANNEL_STRIPE_WEBHOOK_SECRET."
            ) from None
        try:
            return fact_in(loads(body))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InvalidInput(f"This is not a Stripe snapshot event of the expected shape: {error!r:.100}.") from None

    async def _open_checkout(self, order: "SessionCreateParams", return_url: str) -> Checkout:
        client = await self.load()
        from stripe import StripeError

        order["success_url"], order["cancel_url"] = f"{return_url}?checkout=done", return_url
        try:
            session = await client.v1.checkout.sessions.create_async(order)
        except StripeError as error:
            logger.warning("Stripe opened no Checkout session", extra={"cause": _cause(error)})
            what = f"answered with HTTP status {error.http_status}" if error.http_status else "could not be reached"
            raise Unavailable(f"Stripe {what}, so there is no page to pay on. The server's log has more.", 5) from None
        if not session.url:
            raise Unavailable("Stripe opened a Checkout session that has no page to pay on.", 5)
        return Checkout(session.id, session.url)


def _cause(error: "StripeError") -> str:
    return storable(redact(" ".join(f"{type(error).__name__}: {error}".split())))[:300]
