"""What a coding agent needs: an issue's details within a size limit, fitting instructions, and no silent omission."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from domain.common.policy import Policy
from mcp_bridge.endpoints import endpoints
from mcp_bridge.tools.results import MAX_RESULT_BYTES
from tests.calls.samples import call, send
from tests.issues.helpers import grouped, issue_of, store
from tests.support.mcp import connect


@pytest.fixture
def agent(project):
    with connect(f"{project.server.url}/mcp", project.keys["admin"]) as connected:
        yield connected


def test_an_issue_comes_with_context_clients_calls_comments_and_similar_issues(project, agent):
    earlier = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    send(project, [call("log_in", session_id="s1", started_at=earlier), call("other", session_id="s2")])
    shared = {"problem_key": "price", "session_id": "s1", "context": {"region": "eu"}, "release": "1.4.0"}
    for client in ("cursor", "claude", "claude"):
        _, issue_id = grouped(project, "The closing price of the fund is missing", client_type=client, **shared)
    _, similar_id = grouped(project, "The closing price of the fund is stale", problem_key="stale")
    for text in ("It is the cache.", "No, the parser."):
        agent.call("comment_on_issue", id=issue_id, text=text)
    agent.call("update_issue", id=issue_id, assignee="robin")

    details = agent.call("get_issue", id=issue_id)

    [example] = details["examples"]
    assert example["context"] == {"region": "eu"}
    assert [each["tool_name"] for each in example["calls_before"]] == ["log_in"]
    assert details["clients"] == [{"client_type": "claude", "count": 2}, {"client_type": "cursor", "count": 1}]
    assert details["releases"] == [{"release": "1.4.0", "count": 3}]
    assert [comment["text"] for comment in details["comments"]] == ["No, the parser.", "It is the cache."]
    assert [other["id"] for other in details["similar"]] == [similar_id]
    assert "truncated" not in details
    assert agent.call("get_issue", id=issue_id, whole=True) == details


@pytest.mark.parametrize("letter", ["x", "\x01", "😀"], ids=["ascii", "escaped", "four bytes"])
def test_the_largest_issue_and_report_stay_within_the_stated_size(project, agent, letter):
    def report(number):
        short = dict.fromkeys(["release", "ticker", "session_id", "tool_name"], f"{number}{letter * 250}")
        observed, expected = ({f"{letter * 60}{n}": f"{side}{letter * 300}" for n in range(40)} for side in "ab")
        values = {"observed_value": observed, "expected_value": expected, "context": observed}
        return {"description": f"Report {number} {letter * 20_000}", "problem_key": "large", **short, **values}

    reports = [report(number) for number in range(4)]
    report_id = store(project, reports)[-1]
    issue_id = issue_of(project, report_id)
    links = [f"https://example.com/{n}/{'a' * 400}" for n in range(10)]
    agent.call("update_issue", id=issue_id, public_note=letter * 2000, title=letter * 256, links=links)
    for _ in range(3):
        agent.call("comment_on_issue", id=issue_id, text=letter * 10_000)

    unknown = {f"{n}{letter * 300}": 1 for n in range(12)}
    calls = {"get_issue": issue_id, "get_feedback": report_id, "update_feedback": report_id}
    results = {tool: agent.result(tool, {"id": id, **unknown}) for tool, id in calls.items()}

    for tool, result in results.items():
        assert MAX_RESULT_BYTES / 2 < len(result.content[0].text.encode()) <= MAX_RESULT_BYTES, tool
    details, shown = (results[tool].structured_content for tool in ("get_issue", "get_feedback"))
    assert details["public_note"] == letter * 2000
    assert "description" in details["examples"][0]["truncated"]
    assert (shown["id"], shown["status"]) == (report_id, "new")
    assert "description" in shown["truncated"]
    assert agent.call("get_feedback", id=report_id, whole=True)["description"] == reports[-1]["description"]


@pytest.mark.parametrize("scope", ["submit", "read", "triage", "admin", "query"])
def test_instructions_name_only_tools_that_the_key_has(project, scope):
    every_tool = {tool.name for tool in endpoints(Policy())[0].tools}
    with connect(f"{project.server.url}/mcp", project.keys[scope]) as agent:
        named = set(re.findall(r"\w+", agent.client.instructions)) & every_tool
        offered = set(agent.tools())
    assert named <= offered
    assert offered & {"submit_feedback", "get_issue", "update_issue"} <= named


def test_a_result_names_the_arguments_that_were_ignored(project, agent):
    report_id, issue_id = grouped(project, "The price is null")
    updated = agent.call("update_issue", id=issue_id, status="resolved", resolution_notes="Fixed.")
    assert (updated["ignored_arguments"], updated["status"]) == (["resolution_notes"], "resolved")
    assert agent.call("get_feedback", id=report_id, colour="red")["ignored_arguments"] == ["colour"]
    assert agent.call("get_diagnostics", feedbackStatus="new")["ignored_arguments"] == ["feedbackStatus"]
    for tool, arguments in {
        "get_diagnostics": {"include_feedback": True, "feedback_status": "new"},
        "get_feedback": {"ID": report_id},
        # Its unknown arguments are kept, in the report's context.
        "submit_feedback": {"category": "observation", "description": "x", "colour": "red"},
    }.items():
        assert "ignored_arguments" not in agent.call(tool, **arguments)
