"""Search and the context filter, in lists, counts, streams and issues."""

import json
from pathlib import Path

import pytest

from domain.feedback.search.entries import search_entry
from domain.feedback.search.query import SearchQuery
from tests.graphql_api.clients import MODERN, subscribe

SHARED = [
    tuple(json.loads(line).values()) for line in Path(__file__).with_name("search.jsonl").read_bytes().splitlines()
]
LONGEST = " ".join(["the a b"] * 12_490) + " the net_return_pct 超时"
CASES = [
    *SHARED,
    ("A cotacao esta errada", "COTAÇÃO", True),
    ("cotac\u0327a\u0303o in Łódź", "cotação lodz", True),
    ("\uff28\uff34\uff34\uff30\uff15\uff10\uff10 ｻｰﾊﾞｰ", "http500 サーバー", True),
    ("ガス", "カス", False),
    ("数据库连接超时", "库", True),
    ("数据库连接超时", "时超", False),
    ("数据库连接超时", "连接 -超时", False),
    ("서버가 응답하지 않습니다", "서버", True),
    ("เกิดข้อผิดพลาดในระบบ", "ผิดพลาด", True),
    ("सर्वर में त्रुटि", "त्रुटि", True),
    ("ACME™ is 3 m² short", "acme", True),
    ("ReadTimeoutError from the feed", '"readtimeouterror from"', True),
    ("ReadTimeoutError from the feed", "TimeoutError", True),
    ("ReadTimeoutError from the feed", "timeouterror", True),
    ("ReadTimeoutError from the feed", '"feed read"', False),
    ("ReadTimeoutError from the feed", "time", False),
    ("a timeouterror", "TimeoutError", True),
    ("XMLHttpRequest in utf8Decode", "http decode", True),
    ("Time\x1b[1;31mout\x1b[0m", "timeout", True),
    ("\x1b[31mfatal\x1b[0mdisk", "fatal disk -31m", True),
    ('{"log": "\\u001b[31mfatal"}', "fatal", True),
    ("Dividends are missing", "ivid*", False),
    ("Dividends are missing", "missing -divid*", False),
    ("get_quote is stale", "get_qu*", True),
    ("get_quote is stale", '"is sta*" "quote i"*', True),
    ("quote, get it", "get_qu*", False),
    ("price is stale", '-"stale price"', True),
    ("price is stale", 'none -"is stale" or price -"stale price"', True),
    ("this or that", "or", True),
    ("this and that", "this or", False),
    ("anything", "*", False),
    ("100% of %(value)s \\ 'x'", "100% %(value)s 'x'", True),
    ("x" * 5000, "x" * 300 + "*", True),
    (LONGEST, '"the net_return_pct" 超时', True),
    (LONGEST, '"the pct"', False),
    # Folding makes this text's words larger than a tsvector.
    ("first " + " ".join(f"aB{number}xY" + "\ufdf2" * 40 for number in range(1900)), "first", True),
]


def test_what_a_search_finds(project):
    wrong = []
    for number, (description, search, found) in enumerate(CASES):
        project.submit(description, session_id=f"s{number}")
        page = project.get(search=search, session_id=f"s{number}")
        as_a_title = SearchQuery.parse(search).matches(search_entry(description))
        if (page["total"], len(page["items"]), as_a_title) != (found, found, found):
            wrong.append((description[:50], search))
    assert wrong == []


def test_only_a_broad_search_finds_the_start_of_a_word_and_the_tool(project):
    project.submit("Dividends are stale", tool_name="get_stockQuote", ticker="BRK.B", client_type="Claude Desktop")
    broadly = {
        "divid": 1,
        "di": 0,
        '"divid"': 0,
        "get_stockQuote": 1,
        "get_st": 1,
        "brk.b stale": 1,
        "claude desktop": 1,
        "quote stale": 1,
        "quote fresh": 0,
        "stale -divid": 1,
        "stale -quote": 0,
        "stale -get_stockQuote": 0,
        "fresh or stock": 1,
        "": 0,
    }
    assert {search: project.get(search=f"match:broad {search}")["total"] for search in broadly} == broadly
    plainly = {"divid": 0, "get_stockQuote": 0, "quote": 0, "@quote": 0, "claude": 0, "stale -quote": 1}
    assert {search: project.get(search=search)["total"] for search in plainly} == plainly


def test_the_context_filter_finds_contexts_of_any_size(project):
    contexts = {
        "small": {"desk": "a", "sizes": [1, 2.5], "deep": {"on": True, "none": None, "empty": {}}},
        "long member": {"desk": "b", "sizes": list(range(12_000))},
        "many members": {"desk": "c"} | {f"k{number}": number for number in range(3000)},
    }
    for name, context in contexts.items():
        project.submit(name, context=context)
    found = {
        '{"desk": "a"}': ["small"],
        '{"desk": "b"}': ["long member"],
        '{"desk": "c", "k2999": 2999}': ["many members"],
        '{"sizes": [1.00]}': ["small", "long member"],
        '{"sizes": [25e-1, 1]}': ["small"],
        '{"sizes": [11999]}': ["long member"],
        '{"sizes": [12000]}': [],
        '{"sizes": ["1"]}': [],
        '{"deep": {"on": true, "none": null}}': ["small"],
        '{"deep": {"empty": {}}}': ["small"],
    }
    for part, names in found.items():
        assert [item["description"] for item in project.get(context=part, sort="created_at_asc")["items"]] == names, (
            part
        )


@pytest.mark.parametrize("filter", ['search: "timeout -slow"', 'search: "超时"', 'context: {desk: "a"}'])
def test_a_stream_filters_as_a_list_does(project, filter):
    start = project.graphql("{ feedbackList { streamCursor } }")["feedbackList"]["streamCursor"]
    project.submit("A slow TimeoutError 时超", desk="b")
    wanted = project.submit("ReadTimeoutError: 连接超时", desk="a")
    query = f"subscription ($after: String) {{ feedbackAdded(filter: {{{filter}}}, after: $after) {{ feedbackId }} }}"

    with subscribe(project, MODERN, query, after=start) as results:
        assert next(results)["data"]["feedbackAdded"]["feedbackId"] == wanted


def test_issues_are_found_by_summary_report_and_written_title(project):
    issue = project.grouped(project.submit("A cotação está errada", problem_summary="Quote is wrong"))["issue_id"]
    project.grouped(project.submit("The disk is full"))
    project.graphql('mutation ($id: ID!) { updateIssue(id: $id, title: "ÉchecTotal 超时") { id } }', id=issue)

    for search in ("cotacao", "quot*", "echec", "超时"):
        found = project.graphql("query ($s: String) { issues(filter: {search: $s}) { nodes { id } } }", s=search)
        assert found["issues"]["nodes"] == [{"id": issue}], search


def test_a_trend_filters_as_a_list_does(project):
    for description, desk in (("ReadTimeoutError", "a"), ("ReadTimeoutError", "b"), ("Error: timeout", "a")):
        project.submit(description, desk=desk)

    found = project.graphql('{ feedbackTrend(filter: {search: "TimeoutError", context: {desk: "a"}}) { count } }')
    assert sum(point["count"] for point in found["feedbackTrend"]) == 1
