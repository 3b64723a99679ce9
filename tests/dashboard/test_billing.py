from playwright.sync_api import expect

from tests.billing.customers import SUMMARY, Customer
from tests.billing.stripe_stand_in import Sale, StripeStandIn, deliver, subscription
from tests.support.browsers import assert_accessible, assert_fits


def figure(page, name):
    return page.locator(".stat", has_text=name).locator("strong")


def test_an_admin_buys_credits_and_sees_where_they_go(start_server, new_project, open_page):
    with StripeStandIn() as stripe:
        customer = Customer(project := new_project(start_server(billing="on", **stripe.settings)))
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
        assert [order["mode"] for order in stripe.sessions.values()] == ["subscription", "payment"]

    page.goto(stripe.sessions[session]["success_url"])
    expect(page.locator(".notice")).to_contain_text("when Stripe confirms")
    expect(figure(page, "Balance")).to_have_text("0.00")
    deliver(project, Sale(session).checkout())
    deliver(project, subscription(project))
    for _ in range(11):
        customer.ask(SUMMARY)
    expect(figure(page, "Balance")).to_have_text("19.96")
    expect(page.locator("#usage tbody td")).to_have_text([SUMMARY, "0.01", "11", "10", "0.04"])
    expect(page.get_by_text("Subscribed")).to_be_visible()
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


def test_with_billing_off_the_page_is_unlisted_and_says_so(project, open_page):
    page = open_page(project, "/billing")
    expect(page.locator(".notice")).to_contain_text("Queries are free")
    expect(page.get_by_role("link", name="Billing")).to_have_count(0)
