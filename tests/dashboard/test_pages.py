"""What holds for every page."""

import pytest
from playwright.sync_api import expect

from dashboard.links import link
from tests.support.browsers import assert_accessible, assert_fits, headlines, row, wait_until_live
from tests.support.projects import Project
from tests.support.servers import eventually

MARKUP = "\"'></textarea></title><img src=x id=injected><b>{{7*7}}"
WIDE = "W" * 150


def submit_markup(project):
    text = MARKUP + WIDE
    fields = ("ticker", "portfolio_name", "tool_name", "session_id", "client_type", "release")
    report = project.submit(
        text,
        severity="high",
        observed_value={MARKUP: text, "units": 2**70 + 1, "same": 1},
        expected_value={MARKUP: MARKUP, "units": 2**70, "same": 1},
        context={MARKUP: text},
        timestamp="unreadable",
        **dict.fromkeys(fields, text),
    )
    project.http.patch(f"/api/feedback/{report}", json={"resolution_notes": text})
    return report


@pytest.fixture(scope="module")
def filled(server):
    """A project with markup and an unbreakable word in every field, and its pages."""
    project = Project(server)
    report = submit_markup(project)
    issue = eventually(lambda: project.report(report)["issue_id"])
    note = (
        "mutation($id: ID!, $text: String) { updateIssue(id: $id, publicNote: $text, resolvedInRelease: $text) { id } }"
    )
    project.graphql(note, id=issue, text=MARKUP)
    project.graphql("mutation($name: String!) { createKey(name: $name, scopes: [READ]) { secret } }", name=MARKUP)
    server.sql(
        "INSERT INTO messages (project_id, id, message, name, topic, email) "
        "VALUES (%(project)s, gen_random_uuid(), %(text)s, %(text)s, %(text)s, 'a?cc=b@example.org')",
        {"project": project.id, "text": MARKUP + WIDE[:40]},
    )
    paths = ["/", link("/feedback", tool_name=MARKUP + WIDE), f"/feedback/{report}", link("/session", id=MARKUP + WIDE)]
    yield project, [*paths, "/issues", f"/issues/{issue}", "/messages", "/keys"]
    project.http.close()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_every_page_shows_markup_as_text_fits_and_is_accessible(filled, open_page, width, scheme):
    project, paths = filled
    page = open_page(project, "/keys", viewport={"width": width, "height": 900}, color_scheme=scheme)
    for path in paths:
        page.goto(path)
        wait_until_live(page)
        assert MARKUP in page.locator("#page").text_content(), path
        assert not page.locator("#injected").count(), path
        assert_fits(page)
        assert_accessible(page)


def test_the_pages_of_a_newcomer_are_accessible(project, open_page):
    page = open_page(project)
    assert_accessible(page)
    page.goto("/login")
    assert_accessible(page)


def test_a_live_row_shows_markup_as_text(project, open_page):
    page = open_page(project, "/feedback", color_scheme="dark")
    report = submit_markup(project)
    expect(row(page, report).locator(".remark")).to_contain_text(MARKUP)
    expect(headlines(page)).to_have_text([MARKUP + WIDE])
    assert not page.locator("#injected").count()

    page.keyboard.type("jxn")
    expect(row(page, report).locator("textarea")).to_have_value(MARKUP + WIDE)
    page.get_by_text("More", exact=True).click()
    assert_accessible(page)


def test_a_report_marks_its_differences_with_every_digit(filled, open_page):
    project, paths = filled
    page = open_page(project, paths[2])
    expect(page.locator(".comparison del").first).to_have_text(f'"units": {2**70 + 1}')
    expect(page.locator(".comparison ins").first).to_have_text(f'"units": {2**70}')
    expect(page.locator(".comparison del")).to_have_count(2)
    expect(page.locator(".card", has_text="Repaired on arrival")).to_contain_text("timestamp")


def test_a_read_key_sees_no_control_that_it_cannot_use(filled, open_page):
    project, paths = filled
    page = open_page(project, scope="read")
    controls = "[data-mutation], #list select, #list input, #bulk, [data-action=note], a[href='/keys']"
    for path in paths[:-1]:
        assert page.goto(path).ok
        assert not page.locator(controls).count(), path


def test_the_theme_is_remembered(project, open_page):
    page = open_page(project, color_scheme="light")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto("/issues")
    assert page.evaluate(background) != light
