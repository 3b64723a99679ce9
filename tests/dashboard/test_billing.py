import re

import pytest
from playwright.sync_api import expect

from tests.billing.customers import SUMMARY, Customer
from tests.billing.stripe_stand_in import Sale, StripeStandIn, card_checkout, deliver, subscription
from tests.support.browsers import assert_accessible, assert_fits
from tests.support.servers import Server


def figure(page, name):
    return page.locator(".stat", has_text=name).locator("strong")


@pytest.fixture(scope="module")
def stripe():
    with StripeStandIn() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def billing_server(new_database, migrated, tmp_path_factory, stripe):
    url = new_database(migrated)
    server = Server(tmp_path_factory.mktemp("billing"), database_url=url, billing="on", **stripe.settings)
    yield server.start()
    server.stop()


def test_an_admin_buys_credits_and_sees_where_they_go(billing_server, stripe, new_project, open_page):
    customer = Customer(project := new_project(billing_server))
    page = open_page(project, "/keys")
    page.route(f"{stripe.url}/**", lambda route: route.fulfill(body="Stripe's page"))
    page.get_by_role("link", name="Billing").click()
    expect(figure(page, "Balance")).to_have_text("0.00")

    page.get_by_role("button", name="Subscribe").click()
    page.wait_for_url(f"{stripe.url}/pay/*")
    page.goto("/billing")
    page.get_by_label("Amount").select_option(label="20.00 USDC for $20.00")
    page.get_by_role("button", name="Pay with Stripe").click()
    page.wait_for_url(f"{stripe.url}/pay/*")
    session = page.url.rpartition("/")[2]
    assert [order["mode"] for order in stripe.sessions.values()][-2:] == ["subscription", "payment"]

    page.goto(stripe.sessions[session]["success_url"].format(CHECKOUT_SESSION_ID=session))
    expect(page.locator(".notice")).to_contain_text("when Stripe confirms")
    expect(figure(page, "Balance")).to_have_text("0.00")
    deliver(project, Sale(session).checkout())
    deliver(project, subscription(project))
    for _ in range(11):
        customer.ask(SUMMARY)
    expect(figure(page, "Balance")).to_have_text("19.96")
    expect(page.locator("#usage tbody td")).to_have_text([SUMMARY, "0.01", "11", "10", "0.04"])
    expect(page.get_by_text("Subscribed")).to_be_visible()
    expect(page.locator(".notice")).to_contain_text("has confirmed")
    assert_accessible(page)

    page.get_by_role("link", name="Older").click()
    expect(page.locator("#ledger .badge")).to_have_text(["Charge", "Purchase"])
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    assert_fits(page)
    assert_accessible(page)

    page = open_page(project, "/billing", "query")
    expect(figure(page, "Balance")).to_have_text("19.96")
    expect(page.locator("#ledger, #page form")).to_have_count(0)


def test_the_page_follows_a_checkout_to_its_end(billing_server, stripe, new_project, open_page):
    project = new_project(billing_server)
    page = open_page(project, "/billing")
    notice, subscribe = page.locator(".notice"), page.get_by_role("button", name="Subscribe")

    def notices_after(session=""):
        page.goto(f"/billing?checkout={session}")
        return " | ".join(notice.all_inner_texts())

    # The buyer opens three pages, pays on the first by bank debit, and leaves the others.
    debit, abandoned, silent = (Sale.to(project, 500) for _ in range(3))
    assert notices_after() == ""
    deliver(project, debit.checkout(status="unpaid"))
    deliver(project, abandoned.checkout("expired", "unpaid"))
    assert re.fullmatch("Thank you[^|]+", notices_after(debit.session))
    deliver(project, debit.checkout("async_payment_failed", "unpaid"))
    assert re.fullmatch("The payment did not go through[^|]+", notices_after())

    paid = Sale.to(project, 500)
    deliver(project, paid.checkout())
    age = "UPDATE stripe_checkouts SET changed_at = changed_at - interval '31 days' WHERE project_id = %s"
    assert re.fullmatch(
        r"Stripe has confirmed the payment. \| An earlier payment failed[^|]+", notices_after(paid.session)
    )
    billing_server.sql(age, [project.id])
    assert "never confirmed it" in notices_after(silent.session)

    url = project.graphql("mutation { subscribeByCard { url } }")["subscribeByCard"]["url"]
    session = url.rpartition("/")[2]
    assert ("when Stripe confirms" in notices_after(session), subscribe.count()) == (True, 0)
    assert (notices_after(), subscribe.count()) == ("", 1)
    deliver(project, card_checkout(url))
    page.reload()
    assert (notice.count(), subscribe.count()) == (1, 0)
    deliver(project, subscription(project))
    assert "has confirmed" in notices_after(session)

    page.get_by_role("button", name="Cancel subscription").click()
    page.get_by_role("dialog").get_by_role("button").last.click()
    expect(subscribe).to_be_visible()
    assert list(stripe.final_invoices) == [f"sub_{project.name}"]


def test_with_billing_off_the_page_is_unlisted_and_says_so(project, open_page):
    page = open_page(project, "/billing")
    expect(page.locator(".notice")).to_contain_text("Queries are free")
    expect(page.get_by_role("link", name="Billing")).to_have_count(0)
