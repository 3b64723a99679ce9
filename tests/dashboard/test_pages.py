"""Checks that apply to every page."""

import time

import pytest
from playwright.sync_api import expect

from dashboard.links import link
from db.reputation.ingest import store
from domain.reputation.ingest.models import AgentEvent, Rating, ValidationResponse
from tests.calls.samples import calls, send
from tests.support.browsers import assert_accessible, assert_fits, confirm, headlines, row, wait_until_live
from tests.support.projects import Project

MARKUP = "\"'></textarea></title><img src=x id=injected><b>{{7*7}}"
WIDE = "W" * 150
# Ratings are not scoped to a project, so these use a chain that no other test does.
CHAIN, AGENT = 505_050, 2**200 + 1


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
        problem_symptom="unsupported",
        **dict.fromkeys(fields, text),
    )
    project.http.patch(f"/api/feedback/{report}", json={"resolution_notes": text})
    return report


def fail_with_markup(project):
    """Return a mistake's report, which has a stack too."""
    text = MARKUP + WIDE
    failure = {
        "failure_kind": "invalid_call",
        "stack": [{"file": text, "function": text, "line": line, "in_app": line == 1} for line in range(12)],
        "argument_types": {text: "string"},
        "context": {"argument": text, "tried_names": [text, MARKUP]},
    }
    return project.grouped(project.submit(text, tool_name=text, release=text, problem_key="mistake", **failure))["id"]


def rate_with_markup(project):
    """Store scores of 90, 90 and 30, and one out-of-range value."""
    text, common = MARKUP + WIDE, {"agent_id": AGENT, "timestamp": int(time.time()) - 3600}
    records = [
        AgentEvent(is_registration=True, token_uri="ipfs://x", profile={"name": text, "description": text}, **common),
        ValidationResponse(contract="0x1", request_hash="0x2", validator=text, score=80, tag=text, **common),
        *(
            Rating(client=f"0x{number:040x}", feedback_index=1, value=value, tag1=text, **common)
            for number, value in enumerate([90, 90, 30, 10**30])
        ),
    ]
    project.run(lambda ctx: store(ctx.db, CHAIN, records))


@pytest.fixture(scope="module")
def filled(server):
    """A project with markup and an unbreakable word in every field, and its pages."""
    project = Project(server)
    report = submit_markup(project)
    issue = project.grouped(report)["issue_id"]
    changes = """mutation($id: ID!, $text: String!, $url: String!, $release: String!) {
        updateIssue(id: $id, publicNote: $text, resolvedInRelease: $release, assignee: $text, links: [$url]) { id }
        commentOnIssue(id: $id, text: $text) { id }
        setRepository(url: "https://github.com/acme/shop") { url }
    }"""
    url = f"https://example.org/{MARKUP.replace(' ', '')}{WIDE}"
    project.graphql(changes, id=issue, text=MARKUP + WIDE, url=url, release=f"{MARKUP}{WIDE} 3f2a9c1")
    project.graphql("mutation($name: String!) { createKey(name: $name, scopes: [READ]) { secret } }", name=MARKUP)
    server.sql(
        "INSERT INTO messages (project_id, id, message, name, topic, email) "
        "VALUES (%(project)s, gen_random_uuid(), %(text)s, %(text)s, %(text)s, 'a?cc=b@example.org')",
        {"project": project.id, "text": MARKUP + WIDE[:40]},
    )
    paths = ["/", link("/feedback", tool_name=MARKUP + WIDE), f"/feedback/{report}", link("/session", id=MARKUP + WIDE)]
    named = dict.fromkeys(("tool_name", "session_id", "client_type"), MARKUP + WIDE)
    send(project, calls(12, 12, release=MARKUP + WIDE, **named) + calls(12, release=MARKUP, **named))
    paths += ["/tools", link("/tool", name=MARKUP + WIDE), "/releases", "/wishes"]
    project.http.patch("/api/feedback/bulk", json={"ids": [report], "status": "acknowledged"})
    paths += ["/changes"]
    paths += [f"/feedback/{fail_with_markup(project)}", "/mistakes"]
    rate_with_markup(project)
    agents = [link("/agents", search=AGENT), f"/agents/{CHAIN}/{AGENT}"]
    yield project, [*paths, "/issues", f"/issues/{issue}", *agents, "/messages", "/keys"]
    project.http.close()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), pytest.param(360, "dark", marks=pytest.mark.slow)])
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


def test_the_welcome_and_login_pages_are_accessible(project, open_page):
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


def test_a_query_key_finds_an_agent_and_sees_nothing_else(filled, open_page):
    page = open_page(filled[0], scope="query")
    expect(page.get_by_role("navigation", name="Sections").get_by_role("listitem")).to_have_text(["Agents"])
    page.keyboard.type(f"/{AGENT}\n")
    page.wait_for_url(f"**/agents?search={AGENT}")
    page.get_by_role("link", name=f"#{AGENT}").click()
    expect(page.locator(".stat", has_text="Mean score").locator("strong")).to_have_text("70.0")
    expect(page.locator("#excluded tr", has_text="Out of range").locator(".figure")).to_have_text("1")


def test_a_read_key_sees_no_control_that_it_cannot_use(filled, open_page):
    project, paths = filled
    page = open_page(project, "/messages", "read")
    controls = "[data-mutation], [data-note], [data-merge], [data-undo-change], #subject, "
    controls += "#list select, #list input, #bulk, [data-action=note], a[href='/keys']"
    for path in paths[:-1]:
        assert page.goto(path).ok
        assert not page.locator(controls).count(), path


def test_settings_share_one_entry_and_a_revocation_asks_about_the_keys_that_were_made(project, open_page):
    create = "mutation($name: String!) { createKey(name: $name, scopes: [ADMIN]) { secret } }"
    project.keys["maker"] = project.graphql(create, name="maker")["createKey"]["secret"]
    made = project.http.post("/api/keys", json={"name": "made", "scopes": ["admin"]}, headers=project.auth("maker"))
    made.raise_for_status()
    page = open_page(project, "/issues")
    sections = page.get_by_role("navigation", name="Sections").get_by_role("listitem")
    assert sections.count() <= 9
    sections.get_by_role("link", name="Settings").click()
    tabs = page.get_by_role("navigation", name="Settings").get_by_role("link")
    expect(tabs).to_contain_text(["Keys", "Alerts", "Privacy", "Members", "Audit log", "Account"])

    wait_until_live(page)
    page.get_by_role("button", name="Revoke maker").click()
    page.get_by_role("dialog").get_by_label("Also revoke the 1 key that it made").check()
    confirm(page)
    expect(page.get_by_role("button", name="Revoke made")).to_have_count(0)


def test_the_theme_is_remembered(project, open_page):
    page = open_page(project, color_scheme="light")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.get_by_role("button", name="Switch between light and dark").click()
    page.goto("/issues")
    assert page.evaluate(background) != light
