"""Agents' mistakes stay out of the owner's way, and become advice."""

from tests.alerts.receivers import Receiver, add_receiver, wait_until_delivered
from tests.calls.samples import ago, call, calls, send
from tests.issues.helpers import assert_equals_a_recount, grouped, issue_of, merge, split, update
from tests.support.mcp import connect

MISTAKE = {"category": "tool_error", "failure_kind": "invalid_call", "tool_name": "read_file", "problem_key": "path"}
ADVICE = """toolName argument sessions triedNames { value count } recoveryRate issue { id mistake }
    releases { release mistakes calls } change"""


def advice(project, arguments=""):
    return project.graphql(f"{{ toolMistakes{arguments} {{ {ADVICE} }} }}")["toolMistakes"]


def listed(project, **filter):
    return {issue["id"] for issue in project.http.get("/api/issues", params=filter).json()["items"]}


def test_a_list_has_mistakes_only_when_it_asks_for_them(project):
    _, mistake = grouped(project, "path is required", **MISTAKE)
    _, crash = grouped(project, "KeyError", failure_kind="crash", tool_name="read_file")
    _, reported = grouped(project, "The price is stale")
    faults = {crash, reported}

    assert listed(project) == listed(project, mistake=False) == listed(project, status="new") == faults
    assert listed(project, mistake=True) == listed(project, search="required") == {mistake}
    assert listed(project, **{"not.mistake": False}) == {mistake}
    assert listed(project, failure_kind="invalid_call,crash") == {mistake, crash}
    found = project.graphql(
        "{ faults: issues { totalCount } issues(filter: {mistake: true}) { nodes { id mistake } } }"
    )
    assert found == {"faults": {"totalCount": 2}, "issues": {"nodes": [{"id": mistake, "mistake": True}]}}
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        assert {issue["id"] for issue in agent.call("list_issues")["items"]} == faults
        assert agent.call("get_issue", id=mistake)["mistake"]


def test_a_bulk_change_reaches_what_the_same_list_shows(project):
    _, mistake = grouped(project, "path is required", **MISTAKE)
    grouped(project, "KeyError", failure_kind="crash", tool_name="read_file")

    def reached(**selection):
        return project.http.patch("/api/issues/bulk", json={"assignee": "ann", **selection}).json()["updated"]

    assert reached(filter={"tool_name": "read_file"}) == 1
    assert listed(project, mistake=True, assigned=False) == {mistake}
    assert reached(filter={"search": "required"}) == reached(filter={"mistake": True}) == reached(ids=[mistake]) == 1


def test_an_issue_is_a_mistake_while_all_its_reports_are(project):
    _, mistake = grouped(project, "path is required", **MISTAKE)
    fault_report, fault = grouped(project, "The price is stale")

    merge(project, mistake, fault)
    assert (listed(project), listed(project, mistake=True)) == ({mistake}, set())
    apart = split(project, fault_report)["id"]
    assert (listed(project), listed(project, mistake=True)) == ({apart}, {mistake})
    joined, _ = grouped(project, "It crashed", **MISTAKE | {"failure_kind": "crash"})
    assert listed(project, failure_kind="crash") == {mistake} <= listed(project)
    project.http.delete(f"/api/feedback/{joined}")
    assert (listed(project, failure_kind="crash"), listed(project, mistake=True)) == (set(), {mistake})
    assert_equals_a_recount(project)


def test_advice_names_the_argument_what_was_tried_and_who_recovered(project):
    next_calls = {"a": ["ok"], "b": ["ok", "error"], "c": ["mistake", "ok"], "d": [], "uncounted": None}
    for session, outcomes in next_calls.items():
        context = {"argument": "path", "tried_names": ["file_path", "file"] if session == "a" else ["file_path"]}
        last = project.submit(**MISTAKE, session_id=session, context=context, timestamp=ago(seconds=99))
        if outcomes is not None:
            timed = zip((200, 100, 90, 80), ["ok", "mistake", *outcomes], strict=False)
            made = [call("read_file", session_id=session, outcome=each, started_at=ago(seconds=s)) for s, each in timed]
            send(project, [*made, call("other", session_id=session, started_at=ago(seconds=95))])
    unknown = MISTAKE | {"tool_name": None, "problem_key": "unknown"}
    for name in ("cat", "cat", "open"):
        looked_for = project.submit(**unknown, session_id="a", context={"tried_names": [name]})
    grouped(project, "KeyError", failure_kind="crash", tool_name="read_file")

    first, second = advice(project)

    assert first == {
        "issue": {"id": issue_of(project, last), "mistake": True},
        "toolName": "read_file",
        "argument": "path",
        "sessions": 5,
        "triedNames": [{"value": "file_path", "count": 5}, {"value": "file", "count": 1}],
        "recoveryRate": 0.5,
        "releases": [],
        "change": None,
    }
    assert (second["toolName"], second["argument"], second["sessions"]) == (None, None, 1)
    assert second["triedNames"] == [{"value": "cat", "count": 2}, {"value": "open", "count": 1}]
    assert advice(project, "(first: 1)") == advice(project, '(filter: {toolName: "read_file"})') == [first]
    assert advice(project, f'(filter: {{before: "{ago(days=1)}"}})') == []
    over_rest = project.http.get("/api/mistakes").json()["items"]
    assert [(each["tried_names"], each["recovery_rate"]) for each in over_rest[:1]] == [(first["triedNames"], 0.5)]
    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        assert agent.call("list_tool_mistakes")["items"] == over_rest
    update(project, issue_of(project, looked_for), "status: DISMISSED")
    assert advice(project) == [first]


def test_a_report_that_comes_long_after_its_call_finds_the_next_one(project):
    made = {"mistake": ago(minutes=9), "ok": ago(minutes=8)}
    send(project, [call("read_file", session_id="s", outcome=each, started_at=at) for each, at in made.items()])
    grouped(project, "path is required", **MISTAKE, session_id="s")

    assert advice(project)[0]["recoveryRate"] == 1


def test_advice_says_whether_a_release_changed_a_mistake(project):
    for release in ("1.9.0", "1.10.0"):
        send(project, calls(100, tool_name="read_file", release=release))
    grouped(project, "path is required", **MISTAKE, release="1.9.0", context={"skipped_repeats": 29})

    [found] = advice(project)

    assert [tuple(each.values()) for each in found["releases"]] == [("1.10.0", 0, 100), ("1.9.0", 30, 100)]
    assert (found["change"], found["recoveryRate"]) == ("BETTER", None)


def test_a_context_of_any_other_form_does_no_harm(project):
    for odd in ({"a": 1}, [["x"], 7, None], "9", True, -3, 1e300, None):
        last = project.submit(**MISTAKE, release="1", context=dict.fromkeys(["argument", "skipped_repeats"], odd))
    project.submit(**MISTAKE, release="1", context={"tried_names": ["x" * 5000, {"a": 1}, 7, *map(str, range(999))]})
    issue_of(project, last), grouped(project, "last")

    [found] = advice(project)

    assert (found["argument"], found["releases"][0]["mistakes"]) == ("9", 8)
    assert sorted(len(each["value"]) for each in found["triedNames"]) == [1] * 7 + [256]


def test_the_first_fault_that_joins_a_mistake_alerts_as_new(project):
    with Receiver() as receiver:
        add_receiver(project, receiver.start())
        seen = []
        try:
            for kind in ("rejected_input", "crash", "crash", "rejected_input"):
                project.submit(failure_kind=kind, problem_key="read")
                wait_until_delivered(project)
                seen.append(receiver.types())
        finally:
            receiver.shutdown()

    assert seen == [[], *[["issue.new"]] * 3]
