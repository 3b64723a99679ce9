"""Live updates of open pages."""

from playwright.sync_api import expect

from tests.support.browsers import confirm, headlines, row, wait_until_live
from tests.support.mcp import connect
from tests.support.projects import Project
from tests.support.servers import eventually

OUTAGE = ("WebSocket connection", "net::ERR_")


def test_signing_in_and_a_report_over_mcp_appears_without_a_reload(server, project, new_page):
    page = new_page(server.url, tolerated=["401"])
    page.goto("/feedback?severity=high")
    page.get_by_label("Key").fill("not a key")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    page.get_by_label("Key").fill(project.keys["triage"])
    page.keyboard.press("Enter")
    wait_until_live(page)
    assert page.url.endswith("/feedback?severity=high")
    page.evaluate("window.sameDocument = true")

    with connect(server.url + "/mcp", project.keys["submit"]) as agent:
        agent.call("submit_feedback", category="tool_error", description="filtered out", severity="low")
        agent.call("submit_feedback", category="tool_error", description="sent over MCP", severity="high")
    expect(headlines(page)).to_have_text(["sent over MCP"])
    assert page.evaluate("window.sameDocument")

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/login*")
    page.goto("/")
    expect(page.get_by_label("Key")).to_be_visible()


def test_an_empty_project_shows_setup_help_and_then_the_overview(project, open_page):
    page = open_page(project)
    expect(page.get_by_text(f"{project.server.url}/mcp")).to_be_visible()
    page.get_by_role("button", name="Create a submit key").click()
    expect(page.locator("#reveal pre")).to_contain_text("bck_")
    key = page.locator("#reveal pre").inner_text()
    page.get_by_role("button", name="Done").click()

    report = {"category": "tool_error", "description": "the first", "severity": "high"}
    made = project.http.post("/api/feedback", json=report, headers={"Authorization": f"Bearer {key}"}).json()
    urgent = page.locator(".stat", has_text="high severity").locator("strong")
    expect(urgent).to_have_text("1")
    expect(headlines(page)).to_have_text(["the first"])
    expect(page.locator(".column title").last).to_contain_text("1 report, 1 of high severity")
    project.http.patch(f"/api/feedback/{made['id']}", json={"status": "resolved"})
    expect(urgent).to_have_text("0")


def test_the_row_under_the_pointer_stays_put_while_it_changes(project, open_page):
    aimed, deleted = project.submit("aimed at"), project.submit("to be deleted")
    page = open_page(project, "/feedback?status=new")
    row(page, aimed).hover()
    place = row(page, aimed).bounding_box()

    project.submit("newcomer")
    project.http.delete(f"/api/feedback/{deleted}")
    project.http.patch(f"/api/feedback/{aimed}", json={"status": "resolved", "resolution_notes": "by a colleague"})
    expect(row(page, aimed).get_by_label("Status")).to_have_value("RESOLVED")
    expect(row(page, aimed).locator(".remark")).to_contain_text("by a colleague")
    expect(page.get_by_role("button", name="Show 1 new report")).to_be_visible()
    assert row(page, aimed).bounding_box() == place

    page.mouse.move(5, 500)
    expect(headlines(page)).to_have_text(["newcomer"])


def test_a_draft_note_survives_live_updates(project, open_page):
    noted = project.submit("being noted")
    page = open_page(project, "/feedback?status=new")
    row(page, noted).get_by_role("button", name="Write a note").click()
    page.keyboard.type("half a ")

    project.submit("newcomer")
    project.http.patch(f"/api/feedback/{noted}", json={"status": "acknowledged", "resolution_notes": "a rival note"})
    expect(row(page, noted).locator(".remark")).to_contain_text("a rival note")
    page.keyboard.type("thought")
    page.get_by_role("button", name="Show 1 new report").click()
    expect(headlines(page)).to_have_text(["newcomer", "being noted"])

    row(page, noted).get_by_role("button", name="Save note").click()
    expect(page.get_by_role("dialog")).to_contain_text("changed to “a rival note”")
    confirm(page)
    expect(headlines(page)).to_have_text(["newcomer"])
    assert project.report(noted)["resolution_notes"] == "half a thought"


def test_a_restart_misses_no_row_and_doubles_none(server, project, start_server, open_page):
    """The page's own server is killed. Reports go on arriving through another on the same database."""
    killed = start_server(database_url=server.database_url)
    first = project.submit("report 0")
    seen_there = Project(killed, project.name)
    seen_there.http.close()
    page = open_page(seen_there, "/feedback", tolerated=OUTAGE)
    page.evaluate("window.sameDocument = true")
    project.submit("report 1")
    expect(headlines(page)).to_have_count(2)

    killed.kill()
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    row(page, first).get_by_label("Status").select_option("DISMISSED")
    expect(page.locator(".toast.failure")).to_contain_text("“report 0” may not have been saved")
    expect(row(page, first).get_by_label("Status")).to_have_value("NEW")
    for number in range(2, 8):
        project.submit(f"report {number}")
    killed.start()

    expect(headlines(page)).to_have_text([f"report {number}" for number in reversed(range(8))])
    wait_until_live(page)
    project.submit("report 8")
    expect(headlines(page)).to_have_text([f"report {number}" for number in reversed(range(9))])
    assert page.evaluate("window.sameDocument")


def test_a_cursor_that_has_expired_makes_the_page_read_again(server, project, open_page):
    project.submit("before")
    page = open_page(project, "/feedback")
    server.sql("UPDATE event_heads SET epoch = epoch + 1 WHERE project_id = %s", [project.id])
    project.submit("after a restore")
    expect(headlines(page)).to_have_text(["after a restore", "before"])
    wait_until_live(page)


def test_revoking_the_key_signs_an_open_page_out(project, open_page):
    reader, admin = open_page(project, "/issues", "read"), open_page(project, "/keys")
    admin.get_by_role("button", name="Revoke read").click()
    admin.get_by_role("button", name="Confirm").click()
    expect(admin.get_by_role("button", name="Revoke read")).to_have_count(0)
    reader.wait_for_url("**/login?next=*")


def test_updates_go_on_soon_after_a_fetch_that_stalled(project, open_page):
    page, held = open_page(project, "/feedback", clock=True), []
    page.route("**/feedback", lambda route: held.append(route), times=1)
    project.submit("first")
    # Playwright runs the route's handler only while it waits for something.
    eventually(lambda: page.wait_for_timeout(10) or held)
    page.clock.fast_forward(20_000)
    held[0].continue_()
    expect(headlines(page)).to_have_text(["first"])

    project.submit("second")
    page.clock.fast_forward(10_000)

    expect(headlines(page)).to_have_text(["second", "first"])
