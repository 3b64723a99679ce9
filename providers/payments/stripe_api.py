"""A client for Stripe's Checkout, subscriptions, meter events and webhooks."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID

from backchannel_client.redaction import redact
from domain.billing.config import CardPlan, StripeConfig
from domain.billing.money import CENT, format_usdc
from domain.billing.stripe_events import CURRENCY, PROJECT_KEY, MeterErrorReport, Snapshot, parse_event
from domain.common.errors import InvalidInput, Unavailable
from domain.common.identifiers import as_uuid
from domain.common.jsontext import loads
from domain.feedback.repairs import storable

if TYPE_CHECKING:
    from stripe import HTTPXClient, StripeClient, StripeError
    from stripe.params.checkout import SessionCreateParams
    from stripe.params.checkout import SessionCreateParamsLineItemPriceData as PriceData

logger = logging.getLogger("backchannel")

REQUEST_TIMEOUT = 10.0
_MAX_SIGNATURE_AGE = 300


class Checkout(NamedTuple):
    session_id: str
    url: str


class UsageNotReported(Exception):
    def __init__(self, cause: str, *, maybe_received: bool) -> None:
        super().__init__(cause)
        # Whether Stripe may have accepted the event despite the error.
        self.maybe_received = maybe_received


class Stripe:
    def __init__(self, config: StripeConfig) -> None:
        self._config = config
        self._http: HTTPXClient | None = None
        self._client: StripeClient | None = None
        self._loading = asyncio.Lock()

    async def load(self) -> "StripeClient":
        """Create the client on first use, in a thread because the SDK is slow to import."""
        async with self._loading:
            self._client = self._client or await asyncio.to_thread(self._create_client)
            return self._client

    def _create_client(self) -> "StripeClient":
        import stripe

        # Telemetry would write an id to the home directory, and send it with each request.
        stripe.enable_telemetry = False
        self._http = stripe.HTTPXClient(timeout=REQUEST_TIMEOUT)
        return stripe.StripeClient(
            self._config.key,
            base_addresses={"api": self._config.url} if self._config.url else None,
            http_client=self._http,
            # The SDK's retries would hide from the outbox that an attempt got no response.
            max_network_retries=0,
        )

    async def close(self) -> None:
        if self._http:
            await self._http.close_async()  # type: ignore[no-untyped-call]

    async def create_credits_checkout(self, project: str, amount: int, return_url: str) -> Checkout:
        name = f"{format_usdc(amount)} USDC of Backchannel credits for {project}"
        price: PriceData = {"currency": CURRENCY, "unit_amount": amount // CENT, "product_data": {"name": name}}
        order: SessionCreateParams = {
            "mode": "payment",
            "line_items": [{"quantity": 1, "price_data": price}],
            # Refunds and disputes are read as cents, so the payment must stay in dollars.
            "adaptive_pricing": {"enabled": False},
            "payment_intent_data": {"metadata": {PROJECT_KEY: project}},
        }
        return await self._create_checkout(order, return_url)

    async def create_subscription_checkout(self, project: str, plan: CardPlan, return_url: str) -> Checkout:
        order: SessionCreateParams = {
            "mode": "subscription",
            "line_items": [{"price": plan.price}],
            "subscription_data": {"metadata": {PROJECT_KEY: project}},
        }
        return await self._create_checkout(order, return_url)

    async def report_usage(self, plan: CardPlan, customer: str, amount: int, identifier: UUID, attempt: int) -> None:
        """Send a meter event. It has no timestamp, so late usage goes on the open invoice and not on a closed one."""
        client = await self.load()
        from stripe import StripeError

        payload = {"stripe_customer_id": customer, "value": str(amount)}
        try:
            await client.v1.billing.meter_events.create_async(
                {"event_name": plan.meter, "identifier": str(identifier), "payload": payload},
                # Stripe's error reports quote this key. Each attempt needs its own, or Stripe would replay a failure.
                {"idempotency_key": f"{identifier}/{attempt}"},
            )
        except StripeError as error:
            if not _is_duplicate(error, identifier):
                raise UsageNotReported(
                    _describe_error(error), maybe_received=not 400 <= (error.http_status or 0) < 500
                ) from None

    async def fetch_rejected_usage(self, report: MeterErrorReport) -> dict[UUID, str]:
        """Return the cause for each meter event that the report names. It names only a sample of them."""
        client = await self.load()
        with _translate_failures("the report was not read"):
            event = await client.v2.core.events.retrieve_async(report.event_id)
        data, causes = event.to_dict()["data"], {}
        samples = [sample for kind in data["reason"]["error_types"] for sample in kind["sample_errors"]]
        rest = ""
        if unnamed := data["reason"]["error_count"] - len(samples):
            window = f"from {data['validation_start']} to {data['validation_end']}"
            rest = f" It also rejected {unnamed:,} events that it does not name, {window}."
        for sample in samples:
            request = sample["request"]
            key = request.get("identifier") or request.get("idempotency_key") or ""
            causes[as_uuid(key.partition("/")[0])] = storable(sample["error_message"])[:300] + rest
        return causes

    async def cancel_subscription(self, subscription_id: str) -> None:
        client = await self.load()
        with _translate_failures("the subscription may not have been cancelled"):
            # Without a final invoice, the period's usage would never be billed.
            await client.v1.subscriptions.cancel_async(subscription_id, {"invoice_now": True})

    async def verify_event(self, body: bytes, signature: str | None) -> Snapshot | None:
        await self.load()
        secrets = [secret for secret in (self._config.webhook_secret, self._config.meter_webhook_secret) if secret]
        # A wrong signature and an old one raise the same exception, whose text may quote the secret, so test each.
        for tolerance, fault in (
            (None, "is missing, or was not made for this body with BACKCHANNEL_STRIPE_WEBHOOK_SECRET or the meter's"),
            (_MAX_SIGNATURE_AGE, f"is over {_MAX_SIGNATURE_AGE} seconds old"),
        ):
            if not any(_is_signed(body, signature, secret, tolerance) for secret in secrets):
                raise InvalidInput(f"The Stripe-Signature header {fault}.")
        try:
            return parse_event(loads(body))
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InvalidInput(f"This is not a Stripe snapshot event of the expected shape: {error!r:.100}.") from None

    async def _create_checkout(self, order: "SessionCreateParams", return_url: str) -> Checkout:
        client = await self.load()
        # Stripe replaces the placeholder with the session's id.
        order["success_url"], order["cancel_url"] = return_url + "?checkout={CHECKOUT_SESSION_ID}", return_url
        # Managed Payments is on for new accounts. It would make Stripe the seller, add tax, and refuse our products.
        order["managed_payments"] = {"enabled": False}
        with _translate_failures("there is no page to pay on"):
            session = await client.v1.checkout.sessions.create_async(order)
        if not session.url:
            raise Unavailable("Stripe opened a Checkout session that has no page to pay on.", 5)
        return Checkout(session.id, session.url)


@contextmanager
def _translate_failures(consequence: str) -> Iterator[None]:
    from stripe import StripeError

    try:
        yield
    except StripeError as error:
        logger.warning("a request to Stripe failed, so %s", consequence, extra={"cause": _describe_error(error)})
        what = f"answered with HTTP status {error.http_status}" if error.http_status else "could not be reached"
        raise Unavailable(f"Stripe {what}, so {consequence}. The server's log has more.", 5) from None


def _is_signed(body: bytes, signature: str | None, secret: str, tolerance: int | None) -> bool:
    from stripe import SignatureVerificationError, WebhookSignature

    try:
        return bool(WebhookSignature.verify_header(body, signature, secret, tolerance))
    except (SignatureVerificationError, ValueError, TypeError):
        return False


def _is_duplicate(error: "StripeError", identifier: UUID) -> bool:
    """Recognize a repeated meter event. Stripe's API often sends no error code for one, only a message."""
    return error.code == "duplicate_meter_event" or f"already exists with identifier {identifier}" in str(error)


def _describe_error(error: "StripeError") -> str:
    return storable(redact(" ".join(f"{type(error).__name__}: {error}".split())))[:300]
