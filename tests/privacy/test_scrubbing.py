"""Scrubbing and user ids, through every way in."""

import json
import re
from pathlib import Path

import pytest

from domain.privacy.scrubbing import PLACEHOLDER
from tests.calls.samples import call, send
from tests.privacy.dumps import tables_with
from tests.support.mcp import connect
from tests.support.servers import eventually

CASES = [json.loads(line) for line in Path(__file__).with_name("personal.jsonl").read_text().splitlines()]
ADDRESS = "zq.buyer@example.org"
SET_SCRUBBING = "mutation($on: Boolean) { updateProject(scrubPersonalData: $on) { scrubPersonalData } }"


def test_the_cases_read_back_scrubbed_or_as_sent(project):
    for case in CASES:
        report = project.report(project.submit(**case["fields"]))
        stored = {name: report[name] for name in case["fields"]}
        assert (stored != case["fields"]) == bool(report["repairs"]) == bool(case["gone"]), case
        assert not [text for text in case["gone"] if text in re.sub(PLACEHOLDER, "", str(stored))], case


def test_values_still_differ_and_reports_still_group(project):
    first, second = (
        project.grouped(project.submit(f"Mail to {to} bounced", observed_value=to, expected_value=ADDRESS))
        for to in ("one@example.com", "two@example.com")
    )
    assert first["observed_value"] != first["expected_value"] == second["expected_value"]
    assert first["issue_id"] == second["issue_id"]


def test_text_at_its_limit_is_not_refused_for_a_longer_placeholder(project):
    report = project.report(project.submit("a@b.co " + "x" * 99_993, tool_name="a@b.co " + "x" * 249))
    assert (len(report["description"]), len(report["tool_name"])) == (100_000, 256)


def send_everywhere(project):
    texts = ["description", "tool_name", "session_id", "client_type", "release", "ticker", "problem_summary"]
    report = dict.fromkeys(texts, ADDRESS) | {"category": "observation"}
    values = {"observed_value": [ADDRESS], "context": {ADDRESS: 1}, "unknown": ADDRESS, "problem_key": [ADDRESS]}
    failure = {"stack": [{"file": ADDRESS}], "argument_types": {ADDRESS: "string"}}
    ids = [project.submit(**report, **values, **failure)]
    project.http.post("/api/feedback/batch", json={"reports": [report]}).raise_for_status()
    project.submit(context=json.dumps({"to": ADDRESS}).replace("@", "\\u0040"))
    submit = "mutation($text: String!) { submitFeedback(input: {category: OBSERVATION, description: $text}) { id } }"
    project.graphql(submit, text=ADDRESS)
    with connect(f"{project.server.url}/mcp", project.keys["submit"]) as agent:
        ids.append(agent.call("submit_feedback", category="tool_error", description=ADDRESS)["id"])
    row = json.dumps(report | {"resolution_notes": ADDRESS})
    for outcome in ("1 imported", "1 already there"):
        assert outcome in project.server.command("import", "-", "--project", project.name, stdin=row).stdout
    project.http.patch(f"/api/feedback/{ids[0]}", json={"resolution_notes": ADDRESS}).raise_for_status()
    # Two spellings have one placeholder, so their counts must be added up.
    names = (ADDRESS, ADDRESS.upper())
    send(project, [call(name, session_id=name, release=name, client_type=name) for name in names])
    with connect(f"{project.server.url}/mcp/visitors/default", None) as visitor:
        visitor.call("submit_feedback", message=f"Ask {ADDRESS}", email="reply@example.org")
    eventually(lambda: all(each["issue_id"] for each in project.get()["items"]))


@pytest.mark.parametrize("at_first", [True, False])
def test_no_way_in_stores_an_address_and_redact_catches_up(start_server, new_project, at_first):
    project = new_project(server := start_server(visitor_projects="default"), "default")
    assert project.graphql("{ project { scrubPersonalData } }")["project"] == {"scrubPersonalData": True}
    project.graphql(SET_SCRUBBING, on=at_first)
    send_everywhere(project)
    if not at_first:
        assert "redacted nothing" in server.command("redact").stdout
        assert tables_with(server, "zq.buyer") >= {"mcp_feedback", "issues", "calls", "call_hours", "messages"}
        server.command("project", "update", "--scrub")
        server.command("redact")
    assert tables_with(server, "buyer") == set()
    assert project.graphql("{ messages { nodes { email } } }")["messages"]["nodes"] == [{"email": "reply@example.org"}]
    [health] = project.graphql("{ toolHealth { toolName calls } }")["toolHealth"][:1]
    assert (health["calls"], project.get(tool_name=health["toolName"])["total"]) == (2, 3)


def test_a_user_id_is_stored_as_a_hash_that_filters_and_issues_count(server, project, new_project):
    def report(text, user):
        return project.grouped(project.submit(text, user_id=user, session_id="one"))

    loud = [report("The quote is stale", "zq-user-1") for _ in range(4)]
    wide = [report("Dividends are missing", user) for user in ("zq-user-1", 2, {"no": "id"})]
    send(project, [call(user_id="zq-user-1")])
    assert server.sql("SELECT user_hash FROM calls WHERE project_id = %s", [project.id]) == [(loud[0]["user_hash"],)]
    assert "zq-user" not in json.dumps(loud)
    assert [project.get(user_id=user)["total"] for user in ("zq-user-1", "2", "3")] == [5, 1, 0]

    def user_counts(arguments="sort: USERS_DESC"):
        nodes = project.graphql(f"{{ issues({arguments}) {{ nodes {{ count userCount }} }} }}")["issues"]["nodes"]
        return [(node["count"], node["userCount"]) for node in nodes]

    assert user_counts() == [(3, 2), (4, 1)]
    assert user_counts('filter: {userId: "2"}') == [(3, 2)]
    ids = {"into": loud[0]["issue_id"], "ids": [wide[0]["issue_id"]]}
    project.http.post("/api/issues/merge", json=ids).raise_for_status()
    assert user_counts() == [(7, 2)]
    project.http.delete(f"/api/feedback/{wide[1]['id']}")
    assert user_counts() == [(6, 1)]

    copy, exported = new_project(server), server.command("export", "--format", "csv", "--project", project.name).stdout
    server.command("import", "-", "--project", copy.name, stdin=exported)
    assert copy.get(user_id="zq-user-1")["total"] == 5
