"""A stand-in for the Stripe endpoints that Backchannel calls, and builders for webhook events."""

import hashlib
import hmac
import json
import time
from urllib.parse import parse_qsl
from uuid import uuid4

from tests.billing.stand_in import StandIn

KEY, SECRET, PRICE, METER = "sk_test_standin", "whsec_standin", "price_queries", "queries"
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
        self.sessions, self.meter_events = {}, {}
        self.is_down = False
        # Maps a customer to the faults for its next meter events: "refuse" or "lose the reply".
        self.faults = {}
        self.settings = {"stripe_url": self.url, "stripe_key": KEY, "stripe_webhook_secret": SECRET}
        self.settings |= {"stripe_price": PRICE, "stripe_meter": METER}

    def reply(self, path, headers, body):
        form = dict(parse_qsl(body.decode()))
        if headers["Authorization"] != f"Bearer {KEY}":
            return refusal(401, "Unknown key.")
        if path == "/v1/checkout/sessions":
            if self.is_down:
                return refusal(500, "Down.")
            self.sessions[session := new_id("cs")] = form
            return 200, {"id": session, "object": "checkout.session", "url": f"{self.url}/pay/{session}"}
        if path == "/v1/billing/meter_events" and form["event_name"] == METER:
            return self._meter(form)
        return refusal(404, "No such thing.")

    def _meter(self, form):
        faults = self.faults.get(form["payload[stripe_customer_id]"])
        fault = faults.pop(0) if faults else None
        if fault == "refuse":
            return refusal(429, "Too many requests.")
        if self.meter_events.setdefault(form["identifier"], form) is not form:
            return refusal(400, f"An event already exists with identifier {form['identifier']}.")
        return None if fault else (200, {"object": "billing.meter_event", "identifier": form["identifier"]})

    def metered(self, customer):
        events = [form for form in list(self.meter_events.values()) if form["payload[stripe_customer_id]"] == customer]
        return sum(int(form["payload[value]"]) for form in events)


def event(kind, subject, at=0):
    return {"id": new_id("evt"), "object": "event", "type": kind, "created": EPOCH + at, "data": {"object": subject}}


def signature(body, secret=SECRET, age=0):
    at = int(time.time()) - age
    return f"t={at},v1={hmac.new(secret.encode(), b'%d.%b' % (at, body), hashlib.sha256).hexdigest()}"


def deliver(project, sent):
    body = json.dumps(sent).encode()
    response = project.http.post(
        WEBHOOK, content=body, headers={"Authorization": "", "Stripe-Signature": signature(body)}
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
