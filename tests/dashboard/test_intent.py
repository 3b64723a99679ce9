"""Keys and clicks reach only what the owner meant, after pauses, double clicks and Back."""

import pytest
from playwright.sync_api import expect

from tests.issues.helpers import issue
from tests.support.browsers import confirm, headlines, notice, row, statuses, submit_rows, wait_until_live

pytestmark = pytest.mark.slow

NEW = "/feedback?status=new"


def test_the_place_outlasts_a_long_note_a_pause_and_back(project, open_page):
    ids = submit_rows(project, 8)
    page = open_page(project, NEW, clock=True)

    page.keyboard.type("jjajajrn")
    expect(notice(page, "“row 3” marked as resolved")).to_be_visible()
    page.keyboard.type("a long thought")
    page.clock.fast_forward(11_000)
    page.keyboard.press("Control+Enter")
    expect(notice(page, "Note saved on “row 3”")).to_be_visible()
    page.clock.fast_forward(11_000)
    expect(headlines(page)).to_have_count(5)
    # The row has left, so the first `d` has no target.
    page.keyboard.type("djd")
    expect(notice(page, "“row 4” marked as dismissed")).to_be_visible()

    page.keyboard.type("j\n")
    page.wait_for_url(f"**/{ids[5]}")
    wait_until_live(page)
    page.keyboard.press("r")
    expect(notice(page, "“row 5” marked as resolved")).to_be_visible()
    page.go_back()
    wait_until_live(page)
    expect(headlines(page)).to_have_count(3)
    page.keyboard.type("ja")
    expect(notice(page, "“row 6” marked as acknowledged")).to_be_visible()
    assert statuses(project, ids) == "new acknowledged acknowledged resolved dismissed resolved acknowledged new"


def test_new_reports_do_not_push_the_place_off_the_page(project, open_page):
    [mine] = submit_rows(project, 1)
    page = open_page(project, NEW, clock=True)
    page.keyboard.press("j")
    submit_rows(project, 50)
    expect(page.get_by_role("button", name="Show 50 new reports")).to_be_visible()

    page.clock.fast_forward(11_000)
    with page.expect_response("**/feedback/rows*"):
        project.http.patch(f"/api/feedback/{mine}", json={"resolution_notes": "later"})
    expect(row(page, mine)).to_contain_text("later")
    page.keyboard.press("Escape")
    expect(headlines(page)).to_have_count(50)


def test_shortcuts_follow_the_focus_and_a_status_menu_takes_no_letters(project, open_page):
    ids = submit_rows(project, 3)
    page = open_page(project, "/feedback")

    page.keyboard.press("j")
    row(page, ids[2]).get_by_label("Status").focus()
    page.keyboard.press("r")
    expect(notice(page, "“row 2” marked as resolved")).to_be_visible()
    for key in ("N", "Home", "n"):
        page.keyboard.press(key)
    page.keyboard.type("mine")
    page.keyboard.press("Control+Enter")
    expect(notice(page, "Note saved on “row 2”")).to_be_visible()
    assert statuses(project, ids) == "new new resolved"


def test_a_double_click_acts_once_and_no_button_moves(project, open_page):
    ids = submit_rows(project, 14)
    page = open_page(project, f"/feedback/{ids[0]}")
    buttons = page.locator("#subject button")
    places = [each.bounding_box() for each in buttons.all()]

    for verb, status in [("Resolve", "resolved"), ("Dismiss", "dismissed")]:
        page.get_by_role("button", name=verb, exact=True).dblclick(delay=100)
        expect(page.locator(".lead .status")).to_have_text(status.title())
        assert [each.bounding_box() for each in buttons.all()] == places
    expect(page.locator(".history li")).to_have_count(3)

    # The selection's bar goes with the first click, and the second lands on the row beneath it.
    page.goto("/feedback")
    wait_until_live(page)
    row(page, ids[1]).get_by_role("checkbox").click()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#bulk")).to_be_hidden()
    row(page, ids[13]).get_by_role("checkbox").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(row(page, ids[13]).get_by_role("checkbox")).not_to_be_checked()


def test_only_the_number_that_was_confirmed_is_changed(project, open_page):
    ids = submit_rows(project, 55)
    project.http.patch(f"/api/feedback/{ids[53]}", json={"status": "resolved"})
    project.http.patch(f"/api/feedback/{ids[54]}", json={"status": "resolved"})
    page = open_page(project, NEW)
    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Select all 53 that match").click()
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_role("dialog")).to_contain_text("Mark all 53 reports as dismissed?")

    project.http.patch(f"/api/feedback/{ids[54]}", json={"status": "new"})
    confirm(page)
    expect(page.get_by_role("dialog")).to_contain_text("changed from 53 reports to 54")
    assert project.get("", status="dismissed")["total"] == 0
    confirm(page)
    expect(notice(page, "54 reports marked as dismissed")).to_be_visible()


def test_a_selection_spans_pages_and_an_emptied_page_leads_back(project, open_page):
    ids = submit_rows(project, 54)
    page = open_page(project, NEW)
    selected = page.locator("#selected")

    row(page, ids[0]).get_by_role("checkbox").click()
    page.get_by_role("link", name="Next").click()
    expect(selected).to_have_text("1 report selected, 1 not on this page")
    page.get_by_label("Select all on this page").click()
    page.go_back()
    expect(selected).to_have_text("5 reports selected, 4 not on this page")
    expect(row(page, ids[0]).get_by_role("checkbox")).to_be_checked()

    page.get_by_label("Select all on this page").click()
    for spared in ids[1:3]:
        row(page, spared).get_by_role("checkbox").click()
    expect(selected).to_contain_text("52 reports selected")
    page.get_by_role("button", name="Clear the selection").click()
    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Select all 54 that match").click()
    row(page, ids[1]).get_by_role("checkbox").click()
    page.get_by_role("link", name="Next").click()
    expect(selected).to_have_text("53 reports selected, 49 not on this page")
    wait_until_live(page)
    page.get_by_role("button", name="Dismiss").click()
    confirm(page)

    expect(headlines(page)).to_have_text(["row 1"])
    assert page.url.endswith(NEW)


def test_the_note_of_a_cleared_selection_goes_with_it(project, open_page):
    ids = submit_rows(project, 2)
    project.http.patch(f"/api/feedback/{ids[1]}", json={"resolution_notes": "kept"})
    page = open_page(project, "/feedback")

    row(page, ids[0]).get_by_role("checkbox").click()
    page.get_by_label("A note for all of them").fill("cancelled")
    page.get_by_role("button", name="Clear the selection").click()
    row(page, ids[1]).get_by_role("checkbox").click()
    page.keyboard.press("r")

    expect(notice(page, "1 report marked as resolved")).to_be_visible()
    assert project.report(ids[1])["resolution_notes"] == "kept"


def test_what_is_typed_at_an_open_menu_is_no_shortcut(project, open_page):
    id = project.grouped(project.submit("Quotes time out"))["issue_id"]
    page = open_page(project, f"/issues/{id}")

    page.get_by_text("Dismiss until…").click()
    page.get_by_role("button", name="Dismiss for ever").focus()
    page.keyboard.type("ard")
    page.keyboard.press("Escape")
    page.get_by_text("Rename").click()
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("Stale order data\n")

    expect(page.locator(".title")).to_have_text("Stale order data")
    assert issue(project, id)["status"] == "NEW"


def test_going_back_a_page_leads_to_the_row_above_although_rows_have_left(project, open_page):
    ids = submit_rows(project, 53)
    page = open_page(project, NEW)
    page.keyboard.type("j" * 49 + "djdj")
    expect(headlines(page)).to_have_text(["row 50", "row 51", "row 52"])
    expect(row(page, ids[50]).locator(".headline")).to_be_focused()

    page.keyboard.press("k")

    expect(row(page, ids[47]).locator(".headline")).to_be_focused()
