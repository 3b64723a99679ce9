"""Tool health, comparisons, breakdowns and timelines equal a plain recomputation, through every interface."""

import math
import random
from collections import Counter

import pytest

from domain.calls.health import called_name
from domain.common.cursors import encode_cursor
from tests.calls.samples import ago, call, calls, send, unknown_tool
from tests.graphql_api.clients import SSE
from tests.support.mcp import connect

HEALTH = """query ($filter: CallFilter) {
    toolHealth(filter: $filter) { toolName calls errors errorRate p50Ms p95Ms reports }
}"""
TIMELINE = """query ($id: String!, $after: String) { sessionTimeline(id: $id, first: 3, after: $after) {
    edges { node { at call { id outcome } feedback { id } } } pageInfo { hasNextPage endCursor }
} }"""


def health(project, **filter):
    return {tool.pop("toolName"): tool for tool in project.graphql(HEALTH, filter=filter)["toolHealth"]}


def has_failed(sent):
    return sent["outcome"] == "error" or (sent["outcome"] == "cancelled" and sent["duration_ms"] >= 10_000)


def test_health_equals_a_recomputation_under_every_filter(project):
    chance = random.Random(2)
    sent = [
        call(
            f"tool{tool}",
            started_at=ago(hours=chance.choice([0, 1, 30, 200])),
            duration_ms=chance.lognormvariate(3 * tool - 2, 1.5),
            outcome=chance.choices(["ok", "error", "cancelled"], [8, tool, 1])[0],
            release=chance.choice(["1.0", "1.1", None]),
            client_type=chance.choice(["cursor", None]),
        )
        for tool in chance.choices(range(5), k=3000)
    ]
    send(project, sent)
    send(project, sent[::3])
    week = [each for each in sent if each["started_at"] > ago(days=7)]
    for filter, matching in [
        ({}, week),
        ({"since": "2001-01-01", "before": "9999-12-31T23:59:59Z"}, sent),
        ({"before": ago(hours=10)}, [each for each in week if each["started_at"] < ago(hours=10)]),
        ({"release": "1.1"}, [each for each in week if each["release"] == "1.1"]),
        ({"clientType": "unknown"}, [each for each in week if not each["client_type"]]),
        ({"toolName": "tool2"}, [each for each in week if each["tool_name"] == "tool2"]),
    ]:
        found = health(project, **filter)
        assert {name: tool["calls"] for name, tool in found.items()} == Counter(each["tool_name"] for each in matching)
        assert [tool["errors"] for tool in found.values()] == sorted(
            (t["errors"] for t in found.values()), reverse=True
        )
        for name, tool in found.items():
            own = [each for each in matching if each["tool_name"] == name]
            errors, durations = sum(map(has_failed, own)), sorted(each["duration_ms"] for each in own)
            assert (tool["errors"], tool["errorRate"]) == (errors, errors / len(own))
            for percent in (50, 95):
                exact = durations[math.ceil(len(own) * percent / 100) - 1]
                assert tool[f"p{percent}Ms"] == pytest.approx(exact, rel=0.075)


def test_time_outs_and_mistakes_are_errors_and_a_long_cancelled_call_is_a_time_out(project):
    given = [("cancelled", 9999), ("cancelled", 10_000), ("Cancelled", "60000"), ("timeout", 5), ("mistake", 5)]
    given += [("error", 20_000), ("ok", 20_000)]
    send(project, [call(outcome=outcome, duration_ms=ms, release="1", session_id="s") for outcome, ms in given])
    for filter in ("{}", '{release: "1"}'):
        found = project.graphql(f"{{ toolHealth(filter: {filter}) {{ calls errors timeouts mistakes }} }}")
        assert found["toolHealth"] == [{"calls": 7, "errors": 5, "timeouts": 3, "mistakes": 1}]
    entries = project.http.get("/api/calls/timeline", params={"id": "s"}).json()["items"]
    outcomes = Counter(entry["call"]["outcome"] for entry in entries)
    assert outcomes == {"cancelled": 1, "timeout": 3, "mistake": 1, "error": 1, "ok": 1}


def test_reports_are_counted_beside_calls_whatever_their_prefix(project):
    send(project, [call(release="1.0", duration_ms=0)])
    for name in ("get_quote", "mcp__shop__get_quote", "shop.get_quote", "never_called", None):
        project.submit(tool_name=name)
    found = health(project)
    assert (found["get_quote"]["reports"], found["get_quote"]["p95Ms"]) == (3, 0)
    nothing = {"calls": 0, "errors": 0, "errorRate": None, "p50Ms": None, "p95Ms": None}
    assert found == {"get_quote": found["get_quote"], "never_called": nothing | {"reports": 1}}
    assert health(project, toolName="get_quote") == {"get_quote": found["get_quote"]}
    assert health(project, release="1.0")["get_quote"]["reports"] == 0


@pytest.mark.parametrize(
    ("reported", "meant"),
    [("mcp__a__files.read", "files.read"), ("notes.read", "notes.read"), ("a:read", "read"), ("mcp__a__new", "new")],
)
def test_a_prefix_is_removed_only_down_to_the_longest_called_name(reported, meant):
    assert called_name(reported, {"read", "files.read", "notes.read"}) == meant


def test_health_is_live(project):
    query = {"query": "subscription { toolHealth { calls reports } }"}
    with project.http.stream("POST", "/graphql", json=query, headers={"Accept": SSE}) as response:
        events = (line.replace(" ", "") for line in response.iter_lines() if "{" in line)
        assert '"toolHealth":[]' in next(events)
        send(project, calls(2))
        assert '"calls":2' in next(events)
        project.submit(tool_name="get_quote")
        assert '"reports":1' in next(events)


def test_releases_are_compared_tool_by_tool_over_all_their_calls(project):
    errors = {"worse": (10, 50), "better": (50, 10), "same": (20, 24)}
    for tool, (before, after) in errors.items():
        send(project, calls(500, before, tool_name=tool, release="1.0", started_at=ago(days=40)))
        send(project, calls(500, after, tool_name=tool, release="1.1"))
    send(project, calls(5, 5, tool_name="new", release="1.1"))
    query = '{ compareReleases(base: "1.0", head: "1.1") { toolName verdict base { errors } head { errors } } }'
    assert [tuple(each.values()) for each in project.graphql(query)["compareReleases"]] == [
        ("worse", "WORSE", {"errors": 10}, {"errors": 50}),
        ("better", "BETTER", {"errors": 50}, {"errors": 10}),
        ("same", "NO_CLEAR_CHANGE", {"errors": 20}, {"errors": 24}),
        ("new", "NO_CLEAR_CHANGE", None, {"errors": 5}),
    ]


def changes(project):
    found = project.http.get("/api/calls/compare", params={"base": "1.0", "head": "1.1"}).json()["items"]
    return {each["tool_name"]: (each["verdict"], each["changes"], each["comparable"]) for each in found}


def test_a_release_that_hangs_or_is_much_slower_is_worse(project):
    # The errors and the duration in each release, and the outcome of the later one's other calls.
    tools = {
        "hangs": (20, 20, 60_000, "cancelled"),
        "is_given_up": (20, 20, 9000, "cancelled"),
        "crawls": (0, 200, 900, "ok"),
        "a_little_slower": (0, 200, 300, "ok"),
        "still_instant": (0, 2, 20, "ok"),
        "mended": (100, 1, 500, "ok"),
    }
    for tool, (errors, before_ms, after_ms, outcome) in tools.items():
        send(project, calls(100, errors, tool_name=tool, release="1.0", duration_ms=before_ms))
        send(project, [call(tool, release="1.1", duration_ms=after_ms, outcome=outcome) for _ in range(100)])
    send(project, calls(100, tool_name="slow_tail", release="1.0") + calls(70, tool_name="slow_tail", release="1.1"))
    send(project, calls(30, tool_name="slow_tail", release="1.1", duration_ms=5000))
    assert changes(project) == {
        "hangs": ("worse", ["more_errors", "slower"], True),
        "is_given_up": ("worse", ["fewer_errors", "slower"], True),
        "crawls": ("worse", ["slower"], True),
        "slow_tail": ("worse", ["slower"], True),
        "a_little_slower": ("no_clear_change", [], True),
        "still_instant": ("no_clear_change", [], True),
        "mended": ("better", ["fewer_errors"], True),
    }


def test_a_tool_with_no_calls_on_one_side_is_judged_only_if_agents_miss_it(project):
    for tool in ("dropped", "retired", "complained_of"):
        send(project, calls(50, tool_name=tool, release="1.0"))
    project.submit(tool_name="complained_of", release="1.1")
    for tool, release in [("dropped", "1.1"), ("invented", "1.1"), ("retired", "0.9")]:
        project.submit(**unknown_tool(tool), release=release)
    assert changes(project) == {
        "dropped": ("worse", ["dropped"], False),
        "retired": ("no_clear_change", [], False),
        "complained_of": ("no_clear_change", [], False),
    }


def test_a_misspelt_release_is_not_found(project):
    send(project, calls(1, release="1.0"))
    project.submit(release="only-reported")
    for pair, field in [({"base": "1.O", "head": "1.0"}, "base"), ({"base": "only-reported", "head": "2"}, "head")]:
        response = project.http.get("/api/calls/compare", params=pair)
        assert (response.status_code, response.json()["code"], response.json()["field"]) == (404, "NOT_FOUND", field)


def test_the_calls_before_a_report_leave_out_the_later_ones_of_its_trace(project):
    send(project, [call(f"tool{n}", trace_id="t", started_at=ago(minutes=30 - n)) for n in range(20)])
    report = project.submit(timestamp=ago(minutes=27.5), context={"trace_id": "t"})
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        [example] = agent.call("get_issue", id=project.grouped(report)["issue_id"])["examples"]
    assert [each["tool_name"] for each in example["calls_before"]] == ["tool0", "tool1", "tool2"]


def test_a_breakdown_counts_by_each_dimension(project):
    for tool, severity, symptom in [("a", "high", "slow"), ("a", "low", None), (None, "low", None)]:
        project.submit(tool_name=tool, severity=severity, problem_symptom=symptom, release="1", client_type="c")

    def buckets(arguments):
        found = project.graphql(f"{{ feedbackBreakdown({arguments}) {{ value count }} }}")["feedbackBreakdown"]
        return [(bucket["value"], bucket["count"]) for bucket in found]

    assert buckets("by: TOOL_NAME") == [("a", 2), (None, 1)]
    assert buckets("by: SYMPTOM") == [(None, 2), ("slow", 1)]
    assert buckets("by: SEVERITY, first: 1") == [("low", 2)]
    assert buckets('by: SEVERITY, filter: {toolName: "a"}') == [("high", 1), ("low", 1)]
    assert buckets("by: STATUS, filter: {severity: HIGH}") == [("new", 1)]
    for by, value in {"RELEASE": "1", "CLIENT_TYPE": "c", "CATEGORY": "observation"}.items():
        assert buckets(f"by: {by}") == [(value, 3)]


def test_a_timeline_is_in_the_order_things_happened_and_its_pages_skip_no_tie(project):
    moment = ago(minutes=5)
    last = project.submit(session_id="s")
    delayed = [project.submit(session_id="s", timestamp=moment) for _ in range(2)]
    tied, first = calls(4, session_id="s", started_at=moment), call(session_id="s", started_at=ago(minutes=9))
    send(project, [*tied, first, call(session_id="another")])

    ids, page = [], {"pageInfo": {"hasNextPage": True, "endCursor": None}}
    while page["pageInfo"]["hasNextPage"]:
        page = project.graphql(TIMELINE, id="s", after=page["pageInfo"]["endCursor"])["sessionTimeline"]
        ids += [(edge["node"]["call"] or edge["node"]["feedback"])["id"] for edge in page["edges"]]
    assert (ids[0], ids[5:]) == (first["id"], [*delayed, last])
    assert sorted(ids[1:5]) == sorted(each["id"] for each in tied)
    for cursor in ("nonsense", encode_cursor("timeline", project.id, 2**62, 0, 0)):
        assert project.http.get("/api/calls/timeline", params={"id": "s", "after": cursor}).json()["field"] == "after"


def test_rest_and_mcp_give_the_same_answers(project):
    send(project, calls(3, 1, release="1", session_id="a/b"))
    project.grouped(project.submit(tool_name="get_quote", session_id="a/b"))
    questions = [
        ("/api/calls/health", "get_tool_health", {"release": "1"}, 1),
        ("/api/calls/compare", "compare_releases", {"base": "1", "head": "1"}, 1),
        ("/api/calls/timeline", "get_session_timeline", {"id": "a/b"}, 4),
        ("/api/feedback/breakdown", "get_feedback_breakdown", {"by": "tool_name"}, 1),
    ]
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        for path, tool, arguments, count in questions:
            over_rest, over_mcp = project.http.get(path, params=arguments).json(), agent.call(tool, **arguments)
            assert "untrusted" in over_mcp.pop("warning")
            assert over_mcp == over_rest
            assert len(over_rest["items"]) == count
