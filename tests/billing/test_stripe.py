import json
from random import Random

import pytest

from tests.billing.customers import CACHED_PRICE, PRICE, SUMMARY, audit, command, concurrently
from tests.billing.stripe_stand_in import WEBHOOK, Sale, card_checkout, deliver, event, signature, subscription
from tests.support.servers import eventually

CENT = 10_000


def subscribe(project):
    return project.graphql("mutation { subscribeByCard { url } }")["subscribeByCard"]["url"]


def mutation_error(project, mutation, selection="{ url }"):
    [error] = project.http.post("/graphql", json={"query": f"mutation {{ {mutation} {selection} }}"}).json()["errors"]
    return f"{error['extensions']['code']}: {error['message']}"


def test_credits_come_once_and_only_when_the_session_is_paid(customer, stripe):
    project, sale = customer.project, Sale.to(customer.project, 1250)
    order = stripe.sessions[sale.session]
    assert order["mode"] == "payment"
    assert order["success_url"] == f"{customer.server.url}/p/{project.name}/billing?checkout={{CHECKOUT_SESSION_ID}}"
    assert [order[f"line_items[0][price_data][{name}]"] for name in ("unit_amount", "currency")] == ["1250", "usd"]
    deliver(project, sale.checkout(status="unpaid"))
    deliver(project, sale.checkout("async_payment_failed", "unpaid"))
    assert customer.ledger() == []
    concurrently(lambda sent: deliver(project, sent), [sale.checkout("async_payment_succeeded"), sale.checkout()] * 8)
    assert customer.ledger() == [("purchase", 1250 * CENT)]


def test_forged_stale_and_foreign_events_change_nothing(customer):
    project, sale = customer.project, Sale.to(customer.project, 500)
    body = json.dumps(sale.checkout()).encode()
    for content, header, cause in [
        (body, "", "is missing"),
        (body, "t=x,v1", "is missing"),
        (body, signature(body, "whsec_other"), "was not made for this body"),
        (body, signature(body, "whsec_other") + ",secret=***", "was not made for this body"),
        (body + b" ", signature(body), "was not made for this body"),
        (b"\xff", signature(b"\xff"), "was not made for this body"),
        (body, signature(body, age=310), "over 300 seconds old"),
        (b"[]", signature(b"[]"), "not a Stripe snapshot event"),
    ]:
        response = project.http.post(WEBHOOK, content=content, headers={"Stripe-Signature": header})
        assert (response.status_code, response.json()["code"]) == (400, "INVALID_INPUT")
        assert cause in response.json()["error"]
        assert "ndin" not in response.text
    sale.session = "cs_of_another_application"
    deliver(project, sale.checkout())
    deliver(project, event("invoice.paid", {"object": "invoice", "id": "in_1"}))
    assert customer.ledger() == []


# The events that follow a purchase of 1000 cents, and the cents that remain.
HISTORIES = {
    "refunded in two parts": (lambda s: [s.refunded(200, 1), s.refunded(500, 1)], 500),
    "refunds told both ways": (
        lambda s: [s.refund(1, 200, "succeeded", 1), s.refunded(200, 1), s.refund(2, 300, "pending", 2)],
        500,
    ),
    "a refund that fails": (
        lambda s: [
            s.refund(1, 400, "succeeded", 1),
            s.refund(2, 100, "succeeded", 2),
            s.refunded(500, 2),
            s.refund(1, 400, "failed", 3),
        ],
        900,
    ),
    "a refund that fails at once": (
        lambda s: [s.refund(1, 400, "pending", 1), s.refunded(400, 1), s.refund(1, 400, "failed", 1)],
        1000,
    ),
    "an open dispute": (
        lambda s: [s.dispute(1000, "warning_needs_response", 1), s.dispute(1000, "under_review", 1)],
        0,
    ),
    "a dispute won": (lambda s: [s.dispute(1000, "needs_response", 1), s.dispute(1000, "won", 1)], 1000),
    "a dispute won on appeal": (
        lambda s: [s.dispute(600, "lost", 1), s.dispute(600, "appeal_under_review", 2), s.dispute(600, "won", 3)],
        1000,
    ),
    "an inquiry": (lambda s: [s.dispute(1000, "warning_under_review", 1)], 1000),
    "a dispute paid off": (lambda s: [s.dispute(300, "prevented", 1, balance_transactions=[{"amount": -300}])], 700),
    "refunded and disputed": (lambda s: [s.refunded(700, 1), s.dispute(1000, "lost", 2)], 0),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_reversals_end_the_same_in_any_order_repeated_or_all_at_once(customer, name):
    (history, left), project, random = HISTORIES[name], customer.project, Random(name)
    orders = [list, reversed, lambda events: random.sample(events * 2, 2 * len(events)), None]
    for sales, order in enumerate(orders, 1):
        sale = Sale.to(project, 1000)
        events = [sale.checkout(), *history(sale)]
        if order is None:
            concurrently(lambda sent: deliver(project, sent), events * 2)
        for sent in order(events) if order else ():
            deliver(project, sent)
        assert customer.balance() == sales * left * CENT


def test_a_refund_of_spent_credits_leaves_a_debt(customer):
    sale = Sale.to(customer.project, 100)
    deliver(customer.project, sale.checkout())
    customer.ask(SUMMARY)
    deliver(customer.project, sale.refunded(100, 1))
    assert customer.ledger() == [("purchase", 100 * CENT), ("charge", -PRICE), ("refund", -100 * CENT)]
    assert "The project has -0.01 USDC" in customer.post(SUMMARY).json()["error"]


def test_a_purchase_that_cannot_start_says_why(customer, stripe, monkeypatch):
    for amount in (5, 490_000, 1_000_001, -1_000_000, 10**11, '"1e99"'):
        assert mutation_error(customer.project, f"buyCredits(amount: {amount})").startswith(
            "INVALID_INPUT: amount must be"
        )
    monkeypatch.setattr(stripe, "is_down", True)
    assert "UNAVAILABLE: Stripe answered with HTTP status 500" in mutation_error(
        customer.project, "buyCredits(amount: 5000000)"
    )


def test_a_subscription_pays_only_while_active_whatever_the_order_of_events(customer, stripe):
    project = customer.project
    order = stripe.sessions[subscribe(project).rpartition("/")[2]]
    assert (order["mode"], order["line_items[0][price]"]) == ("subscription", "price_queries")
    assert order["subscription_data[metadata][backchannel_project]"] == project.name
    for sent, pays in [
        (subscription(project, at=1, price="price_of_something_else"), False),
        (subscription(project, at=2), True),
        (subscription(project, "incomplete", at=2), True),
        (subscription(project, "past_due", at=4), False),
        (subscription(project, at=3), False),
        (subscription(project, at=5), True),
        (subscription(project, "canceled", at=5), False),
        (subscription(project, at=5), False),
    ]:
        deliver(project, sent)
        assert (customer.billing()["hasCard"], customer.post(SUMMARY).is_success) == (pays, pays)
        if pays:
            assert "already pays by card" in mutation_error(project, "subscribeByCard")


def test_card_usage_reaches_the_meter_once_despite_lost_replies_and_refusals(customer, stripe):
    project, name = customer.project, f"cus_{customer.project.name}"
    stripe.faults[name] = ["lose the reply", "refuse"]
    deliver(project, subscription(project))
    customer.grant(PRICE + 1)
    assert customer.refusal("compareToBaseline", category="unused")[0] == 422
    concurrently(lambda _: customer.ask(SUMMARY), range(21))
    eventually(lambda: stripe.metered(name))
    customer.ask(SUMMARY, forceFresh=True)

    def all_sent():
        retry_now = "UPDATE meter_outbox SET due_at = now() WHERE customer = %s AND last_error IS NOT NULL"
        customer.server.sql(retry_now, [name])
        return not customer.server.sql("SELECT 1 FROM meter_outbox WHERE customer = %s AND sent_at IS NULL", [name])

    eventually(all_sent)
    assert (stripe.metered(name), stripe.faults[name], customer.balance()) == (20 * CACHED_PRICE + PRICE, [], 1)


def test_usage_that_stripe_may_have_received_a_day_ago_is_not_sent_again(customer, stripe):
    project, name, server = customer.project, f"cus_{customer.project.name}", customer.server
    deliver(project, subscription(project))
    stripe.faults[name] = ["refuse"]
    customer.ask(SUMMARY)
    # A definite refusal does not start the 23-hour retry window.
    failed = "SELECT unsure_since FROM meter_outbox WHERE customer = %s AND last_error IS NOT NULL"
    assert eventually(lambda: server.sql(failed, [name])) == [(None,)]
    age = (
        "UPDATE meter_outbox SET unsure_since = %s::timestamptz - interval '1 day', created_at = %s WHERE customer = %s"
    )
    server.sql(age, ["now", "yesterday", name])
    customer.ask(SUMMARY)
    assert eventually(lambda: stripe.metered(name)) == CACHED_PRICE
    [stuck] = [batch for batch in audit(server).stuck_usage if batch["customer"] == name]
    assert (stuck["amount"], stuck["given_up"]) == (PRICE, True)


def test_a_project_cannot_start_a_second_subscription_while_one_is_pending(customer):
    project = customer.project
    abandoned = subscribe(project)
    assert subscribe(project) == abandoned
    deliver(project, card_checkout(abandoned, "expired"))
    url = subscribe(project)
    assert url != abandoned

    deliver(project, card_checkout(url))
    deliver(project, subscription(project, "incomplete", at=1))
    assert "waiting for Stripe" in mutation_error(project, "subscribeByCard")
    deliver(project, subscription(project, "incomplete_expired", at=2))
    deliver(project, card_checkout(url))
    unconfirmed = subscribe(project)
    assert unconfirmed not in (url, abandoned)

    deliver(project, card_checkout(unconfirmed))
    age = "UPDATE stripe_checkouts SET changed_at = now() - interval '15 days' WHERE project_id = %s"
    customer.server.sql(age, [project.id])
    assert subscribe(project) != unconfirmed


@pytest.mark.parametrize("kind", ["error_report_triggered", "no_meter_found"])
def test_usage_that_stripe_rejects_later_is_listed_by_doctor(customer, stripe, kind):
    project, name = customer.project, f"cus_{customer.project.name}"
    deliver(project, subscription(project))
    customer.ask(SUMMARY)
    eventually(lambda: stripe.metered(name))
    deliver(project, stripe.reject_usage(name, "v1.billing.meter.updated"))
    assert name not in [batch["customer"] for batch in audit(customer.server).rejected_usage]

    deliver(project, stripe.reject_usage(name, f"v1.billing.meter.{kind}", unnamed=3))
    findings = " ".join(command("doctor", **customer.server.settings).output.split())
    assert f"Stripe rejected 0.01 USDC of usage by {name}" in findings
    assert f"No customer {name}. It also rejected 3 events that it does not name" in findings


def test_cancelling_invoices_the_usage_so_far_and_changes_nothing_if_it_fails(customer, stripe, monkeypatch):
    project = customer.project
    assert "does not pay by card" in mutation_error(project, "cancelSubscription", "")
    deliver(project, subscription(project))
    with monkeypatch.context() as outage:
        outage.setattr(stripe, "is_down", True)
        assert "UNAVAILABLE: Stripe answered with HTTP status 500" in mutation_error(project, "cancelSubscription", "")

    customer.ask(SUMMARY)
    project.graphql("mutation { cancelSubscription }")
    assert stripe.final_invoices[f"sub_{project.name}"] == PRICE
    assert (customer.billing()["hasCard"], customer.post(SUMMARY).status_code) == (False, 402)
