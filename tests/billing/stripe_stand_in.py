"""A stand-in for the Stripe endpoints that Backchannel calls, and builders for webhook events."""

import hashlib
import hmac
import json
import time
from urllib.parse import parse_qsl
from uuid import uuid4

from tests.billing.stand_in import StandIn

KEY, SECRET, PRICE, METER = "sk_test_standin", "whsec_standin", "price_queries", "queries"
# Thin events go to a destination of their own, which has its own secret.
METER_SECRET = "whsec_thin"
WEBHOOK = "/api/v1/stripe/webhook"
# Event timestamps are offsets from this time.
EPOCH = 1_790_000_000


def new_id(prefix):
    return f"{prefix}_{uuid4().hex}"


def refusal(status, message):
    return status, {"error": {"type": "invalid_request_error", "message": message}}


class StripeStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.sessions, self.meter_events, self.thin_events = {}, {}, {}
        # Maps a cancelled subscription to the usage on its final invoice, or to None if it got none.
        self.final_invoices = {}
        self.is_down = False
        # Maps a customer to the faults for its next meter events: "refuse" or "lose the reply".
        self.faults = {}
        self.settings = {"stripe_url": self.url, "stripe_key": KEY, "stripe_webhook_secret": SECRET}
        self.settings |= {"stripe_price": PRICE, "stripe_meter": METER, "stripe_meter_webhook_secret": METER_SECRET}

    def reply(self, path, headers, body):
        path, _, query = path.partition("?")
        form, (folder, _, name) = dict(parse_qsl(body.decode() or query)), path.rpartition("/")
        if headers["Authorization"] != f"Bearer {KEY}":
            return refusal(401, "Unknown key.")
        if self.is_down and path != "/v1/billing/meter_events":
            return refusal(500, "Down.")
        if path == "/v1/checkout/sessions":
            # New accounts have Managed Payments on, and our products lack the tax codes that it needs.
            if form.get("managed_payments[enabled]", "").lower() != "false":
                return refusal(400, "Managed Payments is enabled by default on your account.")
            self.sessions[session := new_id("cs")] = form
            return 200, {"id": session, "object": "checkout.session", "url": f"{self.url}/pay/{session}"}
        if path == "/v1/billing/meter_events" and form["event_name"] == METER:
            return self._meter(form | {"idempotency_key": headers["Idempotency-Key"]})
        if folder == "/v1/subscriptions":
            is_invoiced = form.get("invoice_now", "").lower() == "true"
            self.final_invoices[name] = self.metered(name.replace("sub_", "cus_", 1)) if is_invoiced else None
            return 200, {"id": name, "object": "subscription", "status": "canceled"}
        if folder == "/v2/core/events" and name in self.thin_events:
            return 200, self.thin_events[name]
        return refusal(404, "No such thing.")

    def _meter(self, form):
        faults = self.faults.get(form["payload[stripe_customer_id]"])
        fault = faults.pop(0) if faults else None
        if fault == "refuse":
            return refusal(429, "Too many requests.")
        if self.meter_events.setdefault(form["identifier"], form) is not form:
            return refusal(400, f"An event already exists with identifier {form['identifier']}.")
        return None if fault else (200, {"object": "billing.meter_event", "identifier": form["identifier"]})

    def _events_of(self, customer):
        return [form for form in list(self.meter_events.values()) if form["payload[stripe_customer_id]"] == customer]

    def metered(self, customer):
        return sum(int(form["payload[value]"]) for form in self._events_of(customer))

    def reject_usage(self, customer, kind, unnamed=0):
        """Return the notification that the customer's accepted meter events were invalid. Its details are fetched."""
        keys = ["of-another-application", *(form["idempotency_key"] for form in self._events_of(customer))]
        samples = [{"error_message": f"No customer {customer}.", "request": {"identifier": key}} for key in keys]
        count = len(samples) + unnamed
        errors = [{"code": "meter_event_customer_not_found", "error_count": count, "sample_errors": samples}]
        data = {
            "reason": {"error_count": count, "error_types": errors},
            "validation_start": "2026-01-01T00:00:00.000Z",
            "validation_end": "2026-01-01T00:00:10.000Z",
        }
        notification = {"id": new_id("evt"), "object": "v2.core.event", "type": kind, "created": data["validation_end"]}
        self.thin_events[notification["id"]] = notification | {"data": data}
        return notification


def event(kind, subject, at=0):
    return {"id": new_id("evt"), "object": "event", "type": kind, "created": EPOCH + at, "data": {"object": subject}}


def signature(body, secret=SECRET, age=0):
    at = int(time.time()) - age
    return f"t={at},v1={hmac.new(secret.encode(), b'%d.%b' % (at, body), hashlib.sha256).hexdigest()}"


def deliver(project, sent):
    body, secret = json.dumps(sent).encode(), METER_SECRET if sent["object"] == "v2.core.event" else SECRET
    response = project.http.post(
        WEBHOOK, content=body, headers={"Authorization": "", "Stripe-Signature": signature(body, secret)}
    )
    assert response.status_code == 200, response.text


class Sale:
    """A Checkout session for credits, and the events that it may lead to. Amounts are cents."""

    def __init__(self, session):
        self.session, self.payment = session, new_id("pi")

    @classmethod
    def to(cls, project, cents):
        document = "mutation ($amount: BigInt!) { buyCredits(amount: $amount) { url } }"
        return cls(project.graphql(document, amount=cents * 10_000)["buyCredits"]["url"].rpartition("/")[2])

    def _about(self, kind, name, **fields):
        return {"object": kind, "id": f"{name}_{self.payment}", "payment_intent": self.payment, **fields}

    def checkout(self, step="completed", status="paid"):
        subject = self._about("checkout.session", "cs", id=self.session, mode="payment", payment_status=status)
        return event(f"checkout.session.{step}", subject)

    def refunded(self, total, at):
        return event("charge.refunded", self._about("charge", "ch", amount_refunded=total), at)

    def refund(self, number, cents, status, at):
        subject = self._about("refund", f"re{number}", amount=cents, status=status)
        return event("refund.failed" if status == "failed" else "refund.created", subject, at)

    def dispute(self, cents, status, at, **fields):
        subject = self._about("dispute", "dp", amount=cents, status=status, **fields)
        return event("charge.dispute.updated", subject, at)


def card_checkout(url, step="completed"):
    session = {"object": "checkout.session", "id": url.rpartition("/")[2], "mode": "subscription"}
    return event(
        f"checkout.session.{step}", session | {"payment_intent": None, "payment_status": "no_payment_required"}
    )


def subscription(project, status="active", at=0, price=PRICE):
    subject = {
        "object": "subscription",
        "id": f"sub_{project.name}",
        "customer": f"cus_{project.name}",
        "status": status,
        "metadata": {"backchannel_project": project.name},
        "items": {"object": "list", "data": [{"object": "subscription_item", "price": {"id": price}}]},
    }
    return event("customer.subscription.updated", subject, at)
