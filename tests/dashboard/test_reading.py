"""What a page shows is true, whole, and in the viewer's terms."""

import pytest
from playwright.sync_api import expect

from tests.issues.helpers import issue_of, store, update
from tests.reputation.chains import Chain
from tests.support.browsers import assert_accessible, assert_fits, row

PHONE = {"width": 360, "height": 740}
TRACEBACK = 'Traceback (most recent call last):\n  File "app.py", line 3\nKeyError: 7'
# Whether the browser draws this element at both ends of each line of its text, so that nothing clips or covers it.
IS_WHOLE = """element => {
  const range = new Range();
  range.selectNodeContents(element);
  const lines = [...range.getClientRects()].filter(box => box.width > 2);
  const shows = (x, box) => element.contains(document.elementFromPoint(x, box.top + box.height / 2));
  return lines.length > 0 && lines.every(box => shows(box.left + 1, box) && shows(box.right - 1, box));
}"""


def add_message(project, email):
    project.server.sql(
        "INSERT INTO messages (project_id, id, message, name, email) VALUES (%s, gen_random_uuid(), 'Hi', %s, %s)",
        [project.id, "Alexandra Konstantinopoulou", email],
    )


def test_a_value_that_was_not_given_is_not_shown_as_certainly_null(project, open_page):
    page = open_page(project, f"/feedback/{project.submit(expected_value=42)}")
    expect(page.locator(".comparison :is(th, td)")).to_have_text(["Observed", "Expected", "null, or not given", "42"])


@pytest.mark.parametrize("wrap", [str, lambda text: {"error": text}])
def test_a_traceback_keeps_its_lines_and_only_those_that_differ_are_marked(project, open_page, wrap):
    report = project.submit(observed_value=wrap(TRACEBACK), expected_value=wrap(TRACEBACK[:-1] + "8"), log=TRACEBACK)
    page = open_page(project, f"/feedback/{report}")
    expect(page.locator(".comparison td", has_text="app.py")).to_have_text(['File "app.py", line 3'] * 2)
    expect(page.locator(".comparison del")).to_have_text(["KeyError: 7"])
    assert page.locator("dd", has_text="app.py").inner_text() == TRACEBACK


def test_the_releases_card_has_the_release_that_regressed_the_issue(project, open_page):
    def report(*releases):
        ids = store(project, [{"description": "Stale", "problem_key": "k", "release": each} for each in releases])
        return issue_of(project, ids[-1])

    id = report(*[f"1.{minor}" for minor in range(25)] * 2)
    update(project, id, 'status: RESOLVED, resolvedInRelease: "2.0"')
    report("1.3", "2.1", "2.2", "2.2")
    card = open_page(project, f"/issues/{id}").locator(".card", has_text="Came back in 2.1")
    expect(card.get_by_role("listitem")).to_contain_text(["2.1 1", "1.3 3"], use_inner_text=True)


def test_times_are_offered_in_the_viewers_zone(project, open_page):
    report = project.submit(timestamp="2026-07-01T22:30:00Z", session_id="s")
    page = open_page(project, f"/feedback/{report}", timezone_id="Asia/Tokyo")
    observed, switch = page.locator("dt:text-is('Observed') + dd"), page.get_by_label("my time zone")
    expect(observed).to_have_text("Jul 1, 2026, 22:30:00 UTC")
    switch.click()
    expect(observed).to_have_text("Jul 2, 2026, 07:30:00 JST")
    page.goto("/session?id=s")
    expect(page.locator("td.clock")).to_have_text("07:30:00 Jul 2 JST")
    switch.click()
    expect(page.locator("td.clock")).to_have_text("22:30:00 Jul 1 UTC")

    for unknown in ("Mars/Olympus", "Europe", ""):
        page.context.add_cookies([{"name": "backchannel_zone", "value": unknown, "url": project.server.url}])
        assert "22:30:00 UTC" in page.request.get(f"/feedback/{report}").text()


def test_nothing_is_cut_off_or_covered_on_a_phone(project, open_page):
    note, email = "Fixed by reading the price from the second feed", "alexandra.konstantinopoulou@research.example.org"
    report = project.submit(session_id="s", tool_name="get_portfolio_holdings", ticker="AAPL", release="1.20.3")
    project.http.patch(f"/api/feedback/{report}", json={"resolution_notes": note})
    add_message(project, email)
    page = open_page(project, "/messages", viewport=PHONE)
    assert page.get_by_text(email).evaluate(IS_WHOLE)

    page.goto("/keys")
    page.get_by_label("Set limits of read").click()
    form, field = page.locator("[open] form").bounding_box(), page.locator("[open] input").first.bounding_box()
    assert 0 < form["x"] <= field["x"] - 12
    assert_fits(page)

    page.goto("/session?id=s")
    assert page.locator(".remark").evaluate(IS_WHOLE)
    assert page.locator(".clock small").evaluate(IS_WHOLE)
    row(page, report).get_by_role("button", name="Write a note").click()
    page.keyboard.type(".")
    page.get_by_role("button", name="Save note").click()
    expect(page.locator(".toast")).to_be_visible()
    row(page, report).get_by_role("checkbox").check()
    assert [button.evaluate(IS_WHOLE) for button in page.locator("#bulk [data-status]").all()] == [True] * 4


def test_a_mistyped_address_gets_a_page_and_a_program_gets_json(project, open_page):
    page = open_page(project, tolerated=["404"])
    assert page.goto(f"/p/{project.name}/isues<b>").status == 404
    expect(page.locator("main")).to_contain_text(f"There is no page at /p/{project.name}/isues<b>")
    assert_accessible(page)
    page.get_by_role("link", name="Go to the dashboard").click()
    expect(page.locator("#project")).to_have_text(project.name)

    assert project.http.get("/isues").json()["code"] == "NOT_FOUND"
    assert project.http.get("/api/isues", headers={"Accept": "text/html"}).json()["code"] == "NOT_FOUND"


def test_agents_and_messages_are_listed_only_where_they_are_in_use(start_server, new_project, open_page):
    server = start_server(visitor_projects="open")
    # The window is narrow from the start, since a resize just after a reload can scroll the navigation out of view.
    page = open_page(project := new_project(server), viewport=PHONE)
    sections, always = page.locator(".sidebar li"), ["Overview", "Issues", "Reports", "Wishes", "Tools", "Releases"]
    expect(sections).to_contain_text([*always, "Settings"])
    optional = sections.filter(has_text="Messages").or_(sections.filter(has_text="Agents"))
    expect(optional).to_have_count(0)
    expect(open_page(new_project(server, "open")).get_by_role("link", name="Messages")).to_be_visible()

    add_message(project, None)
    (chain := Chain(project)).store(chain.rating(1, 80))
    page.reload()
    expect(sections).to_contain_text([*always, "Messages", "Agents", "Settings"])
    assert sections.last.evaluate(IS_WHOLE)
