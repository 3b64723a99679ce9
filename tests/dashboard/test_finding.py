"""Searching and filtering the lists of reports and issues."""

import csv
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.issues.helpers import store
from tests.support.browsers import assert_accessible, assert_fits, headlines, wait_until_live
from tests.support.marks import with_slow


def search(page, text):
    wait_until_live(page)
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def menu(page, name):
    wait_until_live(page)
    page.locator(f"#menu-{name} summary").click()
    return page.locator(f"#menu-{name}")


def received(project, report, when):
    project.grouped(report)
    where = "WHERE project_id = %s AND id = %s"
    project.server.sql(f"UPDATE mcp_feedback SET created_at = {when} {where}", [project.id, report])


@pytest.mark.parametrize("path", with_slow(["/feedback", "/issues"], "/issues"))
def test_the_search_box_finds_a_tool_an_id_and_the_start_of_a_word(project, open_page, path):
    texts = ["Dividends are stale", "The disk is full", "get_quote is not offered"]
    tools = ["get_quote", "export", "list_tools"]
    shown = [{}, {"ticker": "AAPL", "client_type": "cursor"}, {}]
    ids = [project.submit(text, tool_name=tool, **more) for text, tool, more in zip(texts, tools, shown, strict=True)]
    reports = list(map(project.grouped, ids))
    page = open_page(project, path)
    for text, found in {
        "divid": [0],
        "get_quote": [2, 0],
        "quote stal": [0],
        "expo aapl cursor": [1],
        "nothing": [],
    }.items():
        search(page, text)
        expect(headlines(page)).to_have_text([texts[number] for number in found])
    expect(page.get_by_role("searchbox")).to_have_value("nothing")

    for kind, wanted in (("feedback", reports[1]["id"]), ("issues", reports[1]["issue_id"])):
        search(page, f" {wanted.upper()}")
        assert page.url.endswith(f"/{kind}/{wanted}")
        page.go_back()


def test_a_reversed_range_and_a_bad_filter_are_explained_and_j_turns_the_page(project, open_page):
    store(project, [{"description": f"row {number}"} for number in reversed(range(51))])
    page = open_page(project, "/feedback?since=2999-01-01&before=2001-01-01&min_severity=dire")
    expect(page.locator("#problem")).to_contain_text("“Least severity” must be one of")
    page.get_by_role("link", name="Swap its ends").click()
    wait_until_live(page)

    current = page.locator("[data-current] .headline")
    headlines(page).last.focus()
    page.keyboard.press("j")
    expect(current).to_have_text("row 50")
    page.keyboard.press("k")
    expect(current).to_have_text("row 49")


@pytest.mark.slow
def test_j_skips_no_issue_when_triage_has_shortened_the_page(project, open_page):
    project.grouped(store(project, [{"description": f"n{n}", "problem_key": str(n)} for n in reversed(range(52))])[-1])
    page = open_page(project, "/issues")
    headlines(page).last.focus()
    page.keyboard.type("rj")
    current = page.locator("[data-current] .headline")
    expect(current).to_have_text("n50")
    page.keyboard.press("j")
    expect(current).to_have_text("n51")


def test_a_search_finds_a_session_and_a_trace_and_stays_live(project, open_page):
    project.submit("first", session_id="s-42")
    project.submit("second", context={"trace_id": "4bf92f35"})
    page = open_page(project, "/feedback")
    search(page, "s-42")
    expect(headlines(page)).to_have_text(["first"])
    page.goto("/feedback?search=4bf92f35")
    expect(headlines(page)).to_have_text(["second"])

    page.goto("/feedback?search=get_qu")
    wait_until_live(page)
    project.submit("third", tool_name="get_quote")
    expect(headlines(page)).to_have_text(["third"])


def test_menus_count_their_values_under_the_other_filters(project, open_page):
    for tool, release, severity in [("a", "1", "high"), ("a", "2", "high"), ("<b>,", "2", "high"), ("c", "2", "low")]:
        project.submit(f"{tool} {release}", tool_name=tool, release=release, severity=severity, client_type="cursor")
    page = open_page(project, "/feedback?severity=high", viewport={"width": 360, "height": 740})
    expect(menu(page, "client_type").get_by_role("link")).to_have_text(["Any", "cursor 3"])
    page.keyboard.press("Escape")
    tools = menu(page, "tool_name").get_by_role("link")
    expect(tools).to_have_text(["Any", "a 2", "<b>, 1"])
    project.submit("new", severity="high")
    expect(headlines(page)).to_have_count(4)
    expect(tools).to_have_count(3)
    assert_fits(page)
    assert_accessible(page)

    tools.last.click()
    expect(headlines(page)).to_have_text(["<b>, 2"])
    expect(menu(page, "release").get_by_role("link")).to_have_text(["Any", "2 1"])
    page.keyboard.press("Escape")
    expect(menu(page, "tool_name").get_by_role("link")).to_have_text(["Any", "a 2", "<b>, 1"])


def test_a_period_counts_back_from_now_in_the_list_and_the_export(project, open_page):
    for age in ("8 days", "25 hours", "23 hours"):
        received(project, project.submit(age), f"now() - interval '{age}'")
    page = open_page(project, "/feedback")
    menu(page, "time").get_by_text("Last 7 days").click()
    expect(headlines(page)).to_have_text(["23 hours", "25 hours"])
    menu(page, "time").get_by_text("Last 24 hours").click()
    expect(headlines(page)).to_have_text(["23 hours"])
    assert page.url.endswith("?period=24h")
    export = page.request.get(page.locator("a", has_text="CSV").get_attribute("href")).text()
    assert [each["description"] for each in csv.DictReader(export.splitlines())] == ["23 hours"]


def test_a_date_needs_no_time_and_an_unfinished_one_does_not_block_the_search(project, open_page):
    for day in (1, 2):
        received(project, project.submit(f"late on day{day}"), f"'2026-07-0{day} 22:00Z'")
    page = open_page(project, "/feedback", timezone_id="Asia/Tokyo")
    menu(page, "time").get_by_label("Since").press_sequentially("07")
    page.locator("#menu-time summary").click()
    search(page, "late")
    with page.expect_navigation():
        page.get_by_label("my time zone").click()

    menu(page, "time").get_by_label("Before").fill("2026-07-03")
    page.get_by_role("button", name="Set range").click()
    expect(headlines(page)).to_have_text(["late on day1"])
    assert parse_qs(urlsplit(page.url).query) == {"search": ["late"], "before": ["2026-07-03T00:00:00+09:00"]}
    expect(menu(page, "time").get_by_label("Before")).to_have_value("2026-07-03")


def test_a_bad_context_filter_keeps_the_others_and_can_be_mended(project, open_page):
    for severity, region in (("high", "eu"), ("high", "us"), ("low", "eu")):
        project.submit(f"{severity} {region}", severity=severity, region=region)
    page = open_page(project, "/feedback?severity=high")
    menu(page, "more").get_by_label("Context").fill("region=eu")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#problem")).to_contain_text("not applied: “Context” must be a JSON object")
    expect(headlines(page)).to_have_text(["high us", "high eu"])

    expect(context := menu(page, "more").get_by_label("Context")).to_have_value("region=eu")
    context.fill('{"region": "eu"}')
    page.get_by_role("button", name="Apply").click()
    expect(headlines(page)).to_have_text(["high eu"])


@pytest.mark.parametrize("path", ["/feedback", "/issues"])
def test_an_odd_address_still_shows_the_list(project, open_page, path):
    project.grouped(project.submit("kept", tool_name="a"))
    browser = open_page(project, path).request
    usable = ["period=24h&period=7d", "period=null", "not.tool_name=b", "tool_names=a,b", "since_date=0001-01-01"]
    unusable = ["period=1y", "sort=best", "since=soon", "before_date=2026-02-30", "not=b", f"search={'a' * 999}"]
    unusable += ["serverity=high", "tool=b"]
    for query in usable + unusable:
        shown = browser.get(f"{path}?{query}").text()
        assert (">kept</a>" in shown, "is not applied" in shown) == (True, query in unusable), query
    for query in ("search=%00", "search=null", f"search={'a' * 300}"):
        assert browser.get(f"{path}?{query}").ok, query
    assert browser.get(f"{path}/menu/request").status == 400


def test_mistakes_are_listed_only_on_request(project, open_page):
    for text, kind in (("a crash", "crash"), ("a mistake", "invalid_call")):
        project.grouped(project.submit(text, failure_kind=kind))
    page = open_page(project, "/issues")
    expect(headlines(page)).to_have_text(["a crash"])

    menu(page, "more").get_by_label("Agents' mistakes").select_option("true")
    page.get_by_role("button", name="Apply").click()
    expect(headlines(page)).to_have_text(["a mistake"])
    page.goto("/feedback?failure_kind=crash,timeout")
    menu(page, "more").get_by_role("button", name="Apply").click()
    expect(headlines(page)).to_have_text(["a crash"])


def test_issues_are_filtered_and_sorted_from_menus(project, open_page):
    def issue(text, **fields):
        return project.grouped(project.submit(text, problem_key=text, **fields))["issue_id"]

    update = "mutation($id: ID!, $to: String, $is: Status) { updateIssue(id: $id, assignee: $to, status: $is) { id } }"
    project.graphql(update, id=issue("closed", release="2"), **{"is": "RESOLVED"})
    project.graphql(update, id=issue("severe", release="2", severity="high", client_type="zed"), to="ada")
    for session in "ab":
        issue("wide", release="2", session_id=session, client_type="cursor")
    issue("latest", release="1", severity="low", client_type="cursor")
    page = open_page(project, "/issues")
    for sort, order in (("Most severe", "severe wide latest"), ("Most sessions lately", "wide latest severe")):
        page.locator(".filters .menu").last.locator("summary").click()
        page.get_by_role("link", name=sort).click()
        expect(headlines(page)).to_have_text(order.split())

    for name, values, found in [
        ("release", ["2 2", "1 1"], ["wide", "severe"]),
        ("client_type", ["cursor 1", "zed 1"], ["wide"]),
    ]:
        expect(links := menu(page, name).get_by_role("link")).to_have_text(["Any", *values])
        links.nth(1).click()
        expect(headlines(page)).to_have_text(found)
    page.get_by_role("link", name="Clear all").click()
    menu(page, "assignee").get_by_role("link", name="ada 1").click()
    expect(headlines(page)).to_have_text(["severe"])

    project.server.sql("UPDATE issues SET last_seen = now() - interval '2 days' WHERE project_id = %s", [project.id])
    menu(page, "time").get_by_text("Last 24 hours").click()
    expect(headlines(page)).to_have_count(0)
