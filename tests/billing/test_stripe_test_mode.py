"""A purchase against Stripe itself. It runs only when STRIPE_TEST_KEY holds a test mode key."""

import os
import re
import time
from uuid import uuid4

import pytest
from playwright.sync_api import sync_playwright
from stripe import StripeClient

from tests.billing.customers import Customer
from tests.billing.stripe_stand_in import SECRET, deliver
from tests.support import programs
from tests.support.servers import eventually

KEY = os.environ.get("STRIPE_TEST_KEY", "")
CHECKOUT_FORM = {
    "#cardNumber": "4242424242424242",
    "#cardExpiry": "1240",
    "#cardCvc": "123",
    "#billingName": "Test Buyer",
    "#billingPostalCode": "10001",
}

pytestmark = pytest.mark.skipif(not KEY, reason="needs STRIPE_TEST_KEY")


def pay(url, return_url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=programs.chromium()).new_page(locale="en-US")
        page.goto(url)
        # A new address each time, so that Link does not ask for a code.
        page.fill("#email", f"{uuid4().hex}@example.com")
        # An account with several payment methods shows the card's fields only once it is chosen.
        if (card := page.get_by_test_id("card-accordion-item-button")).count():
            card.dispatch_event("click")
        page.select_option("#billingCountry", "US")
        for field, text in CHECKOUT_FORM.items():
            page.fill(field, text)
        if (save_with_link := page.locator("#enableStripePass")).count():
            save_with_link.uncheck()
        page.get_by_test_id("hosted-payment-submit-button").click()
        page.wait_for_url(f"{return_url}/**", timeout=90_000)


def test_a_purchase_in_test_mode_adds_credits(start_server, new_project):
    if not KEY.startswith(("sk_test_", "rk_test_")):
        pytest.fail("STRIPE_TEST_KEY must be a test mode key.")
    customer = Customer(new_project(start_server(billing="on", stripe_key=KEY, stripe_webhook_secret=SECRET)))
    url = customer.project.graphql("mutation { buyCredits(amount: 5000000) { url } }")["buyCredits"]["url"]
    session, events = re.search(r"cs_test_\w+", url)[0], StripeClient(KEY).v1.events
    pay(url, customer.server.url)

    def completion():
        time.sleep(1)
        recent = events.list({"type": "checkout.session.completed"}).data
        return next((event.to_dict() for event in recent if event.data.object.id == session), None)

    # Stripe cannot reach this server, so its event is fetched and signed here.
    deliver(customer.project, eventually(completion, timeout=60))
    assert customer.ledger() == [("purchase", 5_000_000)]
