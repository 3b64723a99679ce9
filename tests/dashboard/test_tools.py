"""The pages that show calls."""

import re

import httpx2
import pytest
from playwright.sync_api import expect

from tests.calls.samples import ago, call, calls, send, unknown_tool
from tests.calls.spans import CLIENT, export, span


@pytest.fixture
def read_page(project):
    with httpx2.Client(base_url=project.server.url, follow_redirects=True, timeout=60, verify=False) as client:
        client.post("/login", data={"key": project.keys["read"]})
        yield lambda path: client.get(path).raise_for_status().text


def test_the_table_of_tools_says_how_to_count_then_fills_live_and_sorts(project, open_page):
    page = open_page(project, "/tools")
    expect(page.locator(".empty")).to_contain_text("count_calls")
    send(project, calls(4, 2, tool_name="flaky") + calls(9, 1, tool_name="busy"))
    names = page.locator("#tools tbody a")
    expect(names).to_have_text(["flaky", "busy"])
    page.get_by_role("link", name="Calls").click()
    expect(names).to_have_text(["busy", "flaky"])

    project.grouped(project.submit("It timed out", tool_name="mcp__shop__flaky"))
    page.get_by_role("link", name="flaky", exact=True).click()
    expect(page.locator(".stat strong")).to_have_text(["4", "50.0%", re.compile(r"(19|2\d)[.\d]* ms"), "1"])
    expect(page.locator("#list .headline")).to_have_text(["It timed out"])


def test_a_session_pages_through_calls_and_reports_and_a_report_shows_the_calls_before_it(project, read_page):
    send(project, [call(f"tool{n}", session_id="s", started_at=ago(minutes=200 - n)) for n in range(120)])
    send(project, [call("tool999", trace_id="t", started_at=ago(minutes=191.6))])
    report = project.submit("Late", session_id="s", timestamp=ago(minutes=191.5), context={"trace_id": "t"})

    def shown(page):
        return re.findall(r">(tool\d+|Late)</a>", page)

    def turn(page, rel):
        return read_page(re.search(rf'href="([^"]+)" rel="{rel}"', page)[1].replace("&amp;", "&"))

    first = read_page("/session?id=s")
    second = turn(first, "next")
    third = turn(second, "next")
    tools = [f"tool{n}" for n in range(120)]
    assert shown(first + second + third) == [*tools[:9], "Late", *tools[9:]]
    assert (shown(turn(third, "prev")), shown(turn(second, "prev"))) == (shown(second), shown(first))
    assert re.findall(r">(tool\d+)</a>", read_page(f"/feedback/{report}")) == [*tools[4:9], "tool999"]


def test_the_releases_page_gives_reasons_and_no_verdict_without_calls(project, read_page):
    send(project, [each for tool in ("a", "b", "c") for each in calls(30, tool_name=tool, release="1")])
    send(project, calls(30, tool_name="a", release="2", duration_ms=4000))
    project.submit(**unknown_tool("b"), release="2")
    project.submit(tool_name="c", release="2")
    rows = re.sub(r"<[^>]*>|\s+", " ", read_page("/releases").partition("<tbody>")[2])
    assert re.search(r"a +Worse +much slower.* b +Worse +gone, but still called.* c +No calls to compare", rows)


def test_the_tools_page_says_when_no_span_counts_and_marks_estimates(project, read_page):
    export(project, [span(kind=CLIENT)])
    assert "none is a tool call" in read_page("/tools")
    export(project, [span(traceState="ot=th:c")])
    page = read_page("/tools")
    assert "none is a tool call" not in page
    assert "≈</span>4</td>" in page


def test_wishes_are_ranked_by_the_sessions_that_asked(project, read_page):
    for key, sessions in {"Loud": "aaa", "Wanted": "ab"}.items():
        for session in sessions:
            project.submit(key, "feature_request", problem_key=key, session_id=session)
    project.grouped(project.submit("Broken"))
    assert re.findall(r"<strong>(Loud|Wanted|Broken)<", read_page("/wishes")) == ["Wanted", "Loud"]
    assert "No closed wishes" in read_page("/wishes?closed=true")
    assert "count_calls" in read_page("/releases")


def test_many_tools_are_paged_and_the_oldest_release_leads_on(project, read_page):
    send(project, [call(f"tool{n:03}", release="1", started_at=ago(minutes=90)) for n in range(120)])
    send(project, [call("tool000", release="2")])
    pages = [read_page(f"/tools?sort=tool_name&page={number}") for number in (1, 2, 3)]
    assert re.findall(r">(tool\d+)</a>", "".join(pages)) == [f"tool{n:03}" for n in range(120)]
    assert max(map(len, pages)) < 300_000
    assert "/releases?base=1&amp;head=2" in read_page("/releases?head=1")


def test_a_report_shows_null_a_field_that_was_only_observed_and_its_keys_name(project, read_page):
    null = read_page(f"/feedback/{project.submit(observed_value=None, expected_value=5)}")
    assert re.search(r"<del>null, or not given</del>.*<ins>5</ins>", null, re.DOTALL)
    extra = read_page(f"/feedback/{project.submit(observed_value={'a': 1, 'b': 2}, expected_value={'a': 1})}")
    assert re.findall("<mark>(.*)</mark>", extra) == ["  &#34;b&#34;: 2"]
    [(id, name)] = re.findall(r'key_id=([\w-]+)">([^<]+)<', extra)
    assert project.key_ids[name] == id
    assert f"Key</span> {name}<" in read_page(f"/feedback?key_id={id}")
