"""The picker of environments, which every page follows."""

import pytest
from playwright.sync_api import expect

from tests.calls.samples import calls, send
from tests.issues.helpers import grouped, suggest
from tests.support.browsers import assert_fits, confirm, headlines, wait_until_live
from tests.support.servers import eventually

ODD = 'st&ging "2" #1 <b>'


def pick(page, name):
    page.locator("#environments summary").click()
    page.locator("#environments").get_by_role("link", name=name).click()
    expect(page.locator("#environments summary")).to_have_text(name)
    wait_until_live(page)


def visit(page, section):
    page.locator(".sidebar, .subnav").get_by_role("link", name=section).click()
    expect(page.locator("h1")).to_have_text("Keys" if section == "Settings" else section)
    wait_until_live(page)


@pytest.fixture
def shared(project):
    """The id of an issue with two reports from production and one from elsewhere. Production has three more issues."""
    for environment in ("production", "production", ODD):
        _, id = grouped(project, "Shared", problem_key="a", environment=environment, session_id="s", severity="high")
    only = {"environment": "production", "tool_name": "live_tool"}
    _, wish = grouped(project, "A wish", problem_key="b", problem_symptom="unsupported", **only)
    grouped(project, "A mistake", problem_key="c", failure_kind="invalid_call", **only)
    suggest(project, (wish, grouped(project, "A fault", problem_key="d", **only)[1], 0.7))
    for release in ("live-1", "live-2"):
        send(project, calls(2, session_id="s", release=release, **only))
    return id


def test_the_picker_waits_for_an_environment(project, open_page):
    project.submit()
    page = open_page(project, "/feedback")
    expect(page.locator("#environments")).to_have_count(0)
    send(project, calls(1, environment="production"))
    page.reload()
    pick(page, "production")


def test_every_page_follows_the_picker(project, shared, open_page, assert_accessible):
    page = open_page(project)
    pick(page, "production")
    of_production = {"Wishes": "A wish", "Mistakes": "A mistake", "Tools": "live_tool", "Releases": "live-2"}
    of_production |= {"Reports": "A fault", "Overview": "A fault", "Issues": "suggested merge"}
    for section, text in of_production.items():
        visit(page, section)
        expect(page.locator("#page")).to_contain_text(text)
    pick(page, ODD)
    for section in ("Settings", "Audit log", "Members", *of_production):
        visit(page, section)
        if section in of_production:
            expect(page.locator("#environments summary")).to_have_text(ODD)
            expect(page.locator("#page")).not_to_contain_text(of_production[section])
    expect(page.locator("#urgent")).to_have_text("1")
    expect(page.locator("#list .badge")).to_have_text(f"1 in {ODD}")
    assert_accessible(page)

    headlines(page).click()
    expect(page.locator(".card", has_text="Environments")).to_contain_text("production")
    expect(headlines(page)).to_have_count(1)
    page.locator("#list .origin a").click()
    expect(page.locator("h1")).to_contain_text("Session")
    expect(page.locator("#list tbody tr")).to_have_count(1)
    page.set_viewport_size({"width": 360, "height": 700})
    assert_fits(page)
    pick(page, "All environments")
    expect(page.locator("#list tbody tr")).to_have_count(7)


def test_live_rows_searches_exports_and_selections_stay_in_the_environment(project, open_page):
    for number in range(52):
        project.submit(f"Staged {number}", environment="staging")
    page = open_page(project, "/feedback?environment=staging")
    project.submit("Staged, but live", environment="production")
    project.submit("Staged last", environment="staging")
    expect(headlines(page).first).to_have_text("Staged last")
    expect(headlines(page).nth(1)).to_have_text("Staged 51")

    page.get_by_role("searchbox").fill("staged")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Clear all").click()
    expect(page.locator(".chips")).to_have_count(0)
    wait_until_live(page)
    export = page.request.get(page.locator("a", has_text="NDJSON").get_attribute("href"))
    assert len(export.text().splitlines()) == 53
    page.locator("#list thead input").check()
    page.get_by_role("button", name="Select all 53").click()
    page.locator("#bulk").get_by_role("button", name="Resolve").click()
    confirm(page)
    eventually(lambda: project.get(status="resolved")["total"] == 53)
    assert project.get(environment="production")["items"][0]["status"] == "new"


def test_a_key_is_made_for_an_environment(project, open_page):
    page = open_page(project, "/keys")
    form = page.locator("form", has=page.get_by_role("button", name="Create key"))
    form.get_by_label("Name").fill("Staged agents")
    form.get_by_label("Environment").fill(ODD)
    form.get_by_role("button", name="Create key").click()
    expect(page.get_by_role("row", name="Staged agents")).to_contain_text(f"Environment {ODD}")
