"""The fields in which a client describes a failed call."""

from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.mcp import connect

FRAMES = [
    {"file": "site-packages/mcp/server.py", "function": "call_tool", "line": 310, "in_app": False},
    {"file": "shop/prices.py", "function": "get_quote", "line": 42, "in_app": True},
]
CRASH = {"failure_kind": "crash", "stack": FRAMES, "argument_types": {"api_key": "boolean", "tail": "null"}}
SECRET = "qzxkvjwpqzxkvj"


def failure_of(report):
    return {name: report[name] for name in CRASH}


def test_every_interface_stores_and_gives_them(project):
    frames = [{"inApp" if name == "in_app" else name: value for name, value in frame.items()} for frame in FRAMES]
    in_graphql = {"failureKind": "CRASH", "stack": frames, "argumentTypes": CRASH["argument_types"]}
    required = {"category": "TOOL_ERROR", "description": "x"}
    project.submit(**CRASH)
    project.graphql(
        "mutation ($in: FeedbackInput!) { submitFeedback(input: $in) { id } }", **{"in": required | in_graphql}
    )
    with connect(f"{project.server.url}/mcp", project.keys["admin"]) as agent:
        sent = agent.call("submit_feedback", **required, **CRASH)
        assert failure_of(agent.call("get_feedback", id=sent["id"])) == CRASH
        assert not CRASH.keys() & agent.tools()["submit_feedback"].input_schema["properties"].keys()

    reports = project.get()["items"]
    assert [(failure_of(each), each["context"], each["repairs"]) for each in reports] == [(CRASH, {}, [])] * 3
    listed = project.graphql(
        "{ feedbackList { nodes { failureKind argumentTypes stack { file function line inApp } } } }"
    )
    assert listed["feedbackList"]["nodes"] == [in_graphql] * 3
    assert project.graphql("{ feedbackList { nodes { failureKind } } }")["feedbackList"]["nodes"][0] == {
        "failureKind": "CRASH"
    }


def test_the_kind_gives_the_severity_and_is_a_filter(project):
    severities = {
        "crash": "high",
        "timeout": "medium",
        "error": "medium",
        "rejected_input": "low",
        "invalid_call": "low",
    }
    for kind in severities:
        project.submit(failure_kind=kind)
    project.submit(failure_kind="Invalid Call", severity="high")
    project.submit()

    for kind, severity in severities.items():
        assert project.get(failure_kind=kind)["items"][-1]["severity"] == severity
    assert [each["severity"] for each in project.get(failure_kind="invalid_call")["items"]] == ["high", "low"]
    assert project.get(failure_kind="crash,timeout")["total"] == 2
    assert project.get(**{"not.failure_kind": "invalid_call"})["total"] == 5
    assert (
        project.graphql("{ feedbackSummary(filter: {failureKind: [CRASH]}) { total } }")["feedbackSummary"]["total"]
        == 1
    )


@pytest.mark.parametrize(
    "given",
    [
        {"failure_kind": "panic"},
        {"failure_kind": 7},
        {"stack": "Error: boom\n    at main (index.js:3:9)"},
        {"stack": ["python", "postgres"]},
        {"stack": [{"frame": "main"}]},
        {"argument_types": ["string"]},
    ],
)
def test_a_value_of_another_form_is_kept_in_the_context(project, given):
    report = project.report(project.submit(**given))

    assert (report["context"], failure_of(report)) == (given, dict.fromkeys(CRASH))
    assert report["repairs"] == [f"{next(iter(given))}: could not be read, and went into context"]


def test_a_stack_keeps_its_innermost_frames_and_no_variables(project):
    deep = [{"file": "a.py", "function": "recurse", "line": line} for line in range(1, 201)]
    last = {"File": "x" * 300 + "/b\0.py", "line": "7", "inApp": True, "vars": {"name": "Ada"}, "source": "name += 1"}
    odd = {"function": "<anonymous>", "line": 2**40}

    report = project.report(project.submit(stack=[*deep, odd, last]))

    assert [frame["line"] for frame in report["stack"]] == [*range(153, 201), None, 7]
    assert report["stack"][-1] == {"file": f"…{'x' * 249}/b\ufffd.py", "function": None, "line": 7, "in_app": True}
    assert len(report["repairs"]) == 5


def test_an_argument_is_stored_only_as_its_type(project):
    sent = {"path": "/home/ada", "n": 1.5, "all": True, "tail": None, "edits": ["x"], "to": {"a": 1}, "k": "integer"}
    many = {f"a{n}": "string" for n in range(500)}

    stored = project.report(project.submit(argument_types=sent))["argument_types"]

    assert [stored[name] for name in sent] == ["string", "number", "boolean", "null", "array", "object", "integer"]
    assert len(project.report(project.submit(argument_types=many))["argument_types"]) == 100


def test_credentials_are_redacted(project):
    frame = {"file": f"https://ada:{SECRET}@example.test/app.js", "function": f"password={SECRET}"}

    report = project.report(project.submit(stack=[frame], argument_types={f"password={SECRET}": "string"}))

    assert SECRET not in str(report)
    assert report["repairs"] == ["stack: a credential was redacted", "argument_types: a credential was redacted"]


def test_an_issues_brief_has_the_line_of_a_crash_however_deep_its_stack(project):
    library = [{"file": f"lib/{'deep/' * 40}{n}.py", "function": "call", "line": n + 1} for n in range(24)]
    stack = [*library, FRAMES[1], *library]
    project.graphql('mutation { setRepository(url: "https://github.com/acme/shop") { url } }')
    project.submit("KeyError", **CRASH | {"stack": stack}, problem_key="k")
    for number in range(4):
        last = project.submit(f"An agent's words, {'and more ' * number}", expected_value=1, problem_key="k")
    issue_id = project.grouped(last)["issue_id"]

    with connect(f"{project.server.url}/mcp", project.keys["read"]) as agent:
        example = agent.call("get_issue", id=issue_id)["examples"][0]
    form = project.graphql("query ($id: ID!) { issue(id: $id) { newIssueUrl } }", id=issue_id)["issue"]["newIssueUrl"]

    assert (example["stack"][0], example["stack"][-1]["line"], example["truncated"]) == (FRAMES[1], 24, ["stack"])
    assert example["argument_types"] == CRASH["argument_types"]
    [body] = parse_qs(urlsplit(form).query)["body"]
    assert "shop/prices.py:42 in get_quote\n" in body
    assert "api_key: boolean\ntail: null" in body
