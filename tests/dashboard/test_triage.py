"""Finding reports and issues, and changing them."""

import csv

from playwright.sync_api import expect

from tests.support.browsers import confirm, headlines, row, statuses, wait_until_live
from tests.support.servers import eventually


def issue_of(project, report_id):
    return project.grouped(report_id)["issue_id"]


def test_inline_bulk_and_keyboard_triage(project, open_page):
    ids = [project.submit(f"report {number}") for number in range(5)][::-1]
    project.http.patch(f"/api/feedback/{ids[3]}", json={"resolution_notes": "kept"})
    page = open_page(project, "/feedback", "triage")

    row(page, ids[0]).get_by_label("Status").select_option("ACKNOWLEDGED")
    eventually(lambda: project.report(ids[0])["status"] == "acknowledged")

    row(page, ids[0]).get_by_role("checkbox").click()
    row(page, ids[2]).get_by_role("checkbox").click(modifiers=["Shift"])
    page.get_by_label("A note for all of them").fill("one cause")
    page.get_by_role("button", name="Resolve", exact=True).click()
    expect(page.get_by_text("3 reports marked as resolved")).to_be_visible()
    assert statuses(project, ids) == "resolved resolved resolved new new"
    assert project.report(ids[1])["resolution_notes"] == "one cause"

    page.keyboard.type("jajjjxjxkd")
    eventually(lambda: statuses(project, ids) == "acknowledged resolved resolved dismissed dismissed")
    assert project.report(ids[3])["resolution_notes"] == "kept"
    expect(page.locator("#bulk")).to_be_hidden()
    page.keyboard.type("nr and d are letters here")
    page.keyboard.press("Control+Enter")
    expect(row(page, ids[3]).locator("textarea")).to_be_hidden()
    assert project.report(ids[3])["resolution_notes"] == "keptr and d are letters here"

    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/feedback/{ids[3]}")
    wait_until_live(page)
    page.keyboard.press("r")
    expect(page.locator(".history")).to_contain_text("triage marked it resolved")


def test_paging_and_selecting_all_that_matched_when_the_page_was_read(project, open_page):
    for number in range(53):
        project.submit(f"report {number}", account=2**64 + 1)
    bystander = project.submit("in a neighbouring account", account=2**64)
    page = open_page(project, f'/feedback?context={{"account":{2**64 + 1}}}')

    page.get_by_role("link", name="Next").click()
    expect(headlines(page)).to_have_text(["report 2", "report 1", "report 0"])
    page.get_by_role("link", name="Previous").click()
    expect(headlines(page)).to_have_count(50)
    assert "previous" not in page.url
    wait_until_live(page)

    page.get_by_label("Select all on this page").click()
    late = project.submit("arrived later", account=2**64 + 1)
    expect(page.get_by_role("button", name="Show 1 new report")).to_be_visible()
    page.get_by_role("button", name="Select all 53 that match").click()
    page.get_by_role("button", name="Dismiss").click()
    confirm(page)
    expect(page.get_by_text("53 reports marked as dismissed")).to_be_visible()
    assert statuses(project, [late, bystander]) == "new new"

    page.goto("/feedback")
    wait_until_live(page)
    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Select all 55 that match").click()
    page.get_by_role("button", name="Acknowledge").click()
    confirm(page)
    expect(page.get_by_text("55 reports marked as acknowledged")).to_be_visible()


def test_filters_live_in_the_address_and_the_export_follows_them(project, open_page):
    project.submit("stale price", severity="high", tool_name="quote")
    project.submit("stale volume", severity="low", tool_name="quote")
    project.submit("stale name", severity="high", tool_name="profile")
    project.submit("fresh price", severity="high", tool_name="quote")
    page = open_page(project, "/feedback")

    page.keyboard.type("/stale\n")
    expect(headlines(page)).to_have_count(3)
    wait_until_live(page)
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Tool", exact=True).fill("quote")
    page.get_by_role("button", name="Apply").click()
    expect(headlines(page)).to_have_text(["stale volume", "stale price"])
    page.get_by_role("link", name="Severity", exact=True).click()
    expect(headlines(page)).to_have_text(["stale price", "stale volume"])
    page.locator("summary", has_text="Severity").click()
    page.get_by_role("link", name="Low", exact=True).click()
    expect(headlines(page)).to_have_text(["stale volume"])
    assert page.url.endswith("?search=stale&tool_name=quote&sort=severity_desc&severity=low")

    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [each["description"] for each in csv.DictReader(file)] == ["stale volume"]

    page.goto("/feedback?status=closed")
    expect(page.locator("#problem")).to_contain_text("“Status” must be one of")


def test_a_session_is_one_click_away_in_time_order(project, open_page):
    session = "../a b&c=d#e"
    first = project.submit("first", session_id=session)
    project.submit("elsewhere", session_id="other")
    project.submit("second", session_id=session)
    page = open_page(project, "/feedback", "read")

    row(page, first).get_by_role("link", name=session).click()
    expect(headlines(page)).to_have_text(["first", "second"])
    headlines(page).first.hover()
    project.submit("third", session_id=session)
    expect(headlines(page)).to_have_text(["first", "second", "third"])


def test_merging_splitting_resolving_and_regressing(project, open_page):
    project.submit("The quote service timed out", tool_name="quote")
    timeout = project.submit("The quote service timed out", tool_name="quote")
    dividend = project.submit("Dividends are absent from the statement", "missing_data", tool_name="statement")
    survivor, merged = issue_of(project, timeout), issue_of(project, dividend)
    page = open_page(project, "/issues", "triage")

    page.get_by_label("Select all on this page").click()
    page.get_by_role("button", name="Merge").click()
    confirm(page)
    expect(headlines(page)).to_have_text(["The quote service timed out"])
    expect(row(page, survivor).locator(".amount").first).to_have_text("3")

    page.goto(f"/issues/{merged}")
    assert page.url.endswith(survivor)
    wait_until_live(page)
    row(page, dividend).get_by_role("checkbox").click()
    page.get_by_role("button", name="Split off").click()
    confirm(page)
    expect(page.locator(".title")).to_have_text("Dividends are absent from the statement")
    assert issue_of(project, dividend) != survivor

    page.goto(f"/issues/{survivor}")
    wait_until_live(page)
    page.get_by_label("Public note").fill("Try again after a minute.")
    page.get_by_role("button", name="Publish").click()
    page.get_by_text("Resolve in…").click()
    page.get_by_label("Release with the fix").fill("1.2.0")
    page.keyboard.press("Enter")
    expect(page.locator(".traits")).to_contain_text("Fixed in 1.2.0")
    stored = project.graphql("query($id: ID!) { issue(id: $id) { status publicNote } }", id=survivor)["issue"]
    assert stored == {"status": "RESOLVED", "publicNote": "Try again after a minute."}

    project.submit("The quote service timed out", tool_name="quote", release="1.2.0")
    expect(page.locator(".traits")).to_contain_text("Regressed")


def test_an_admin_deletes_a_report_and_a_refused_form_says_why(project, open_page):
    project.submit("kept")
    noise = project.submit("noise")
    issue_of(project, noise)
    page = open_page(project, "/keys")

    page.get_by_label("Name").fill("nightly job")
    page.get_by_role("checkbox", name="submit").uncheck()
    page.get_by_role("button", name="Create key").click()
    expect(page.locator(".toast.failure")).to_contain_text("“Scopes”")
    page.get_by_role("checkbox", name="query").check()
    page.get_by_role("button", name="Create key").click()
    expect(page.locator("tr", has=page.get_by_role("link", name="nightly job", include_hidden=True))).to_contain_text(
        "query"
    )
    expect(page.locator(".toast.failure")).to_have_count(0)

    # The page refreshes once it is live. Wait for that request, so that the deletion cannot overtake it.
    with page.expect_response(lambda response: response.request.resource_type == "fetch" and noise in response.url):
        page.goto(f"/feedback/{noise}")
    page.get_by_role("button", name="Delete the report").click()
    confirm(page)
    expect(headlines(page)).to_have_text(["kept"])
