"""How a report gets its environment, and what is counted and listed within one."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from domain.access.keys import digest_of
from domain.feedback.models import Category, Severity, Status
from domain.transfer.feedback_rows import ExportFormat
from tests.calls.samples import call
from tests.issues.helpers import assert_equals_a_recount, grouped, issues, merge, split
from tests.mcp_api.wire import HANDSHAKE, call_headers, message, tool_call
from tests.support.servers import eventually, run_command
from tests.transfer.test_transfer import exported, load, reports

REPORT = {"category": "observation", "description": "off"}


def key_for(project, environment):
    command = ["key", "create", "--project", project.name, "--scope", "submit", "--environment", environment]
    return run_command(*command, database_url=project.database_url).stdout.strip()


def test_the_field_comes_before_the_key_through_every_way_in(project):
    headers = {"Authorization": f"Bearer {key_for(project, 'staging')}"}
    mcp = headers | call_headers("submit_feedback", HANDSHAKE) | {"Content-Type": "application/json"}
    mcp["Accept"] = "application/json, text/event-stream"
    mutation = "mutation($input: FeedbackInput!) { submitFeedback(input: $input) { id } }"
    for given in ({}, {"environment": " canary "}):
        fields = REPORT | given
        project.http.post("/api/feedback", json=fields, headers=headers)
        project.http.post("/api/feedback/batch", json={"reports": [fields]}, headers=headers)
        project.http.post("/mcp", content=tool_call("submit_feedback", json.dumps(fields)), headers=mcp)
        variables = {"input": fields | {"category": "OBSERVATION"}}
        project.http.post("/graphql", json={"query": mutation, "variables": variables}, headers=headers)
        project.http.post("/api/calls", json={"calls": [call(**given)]}, headers=headers)
    assert [each["environment"] for each in project.get()["items"]] == ["canary"] * 4 + ["staging"] * 4
    counted = project.graphql("{ callBreakdown(by: ENVIRONMENT) { value calls } }")["callBreakdown"]
    assert {each["value"]: each["calls"] for each in counted} == {"staging": 1, "canary": 1}
    assert "environment" not in project.http.post("/mcp", content=message("tools/list"), headers=mcp).text


def test_a_keys_environment_can_be_changed_and_cleared(project):
    change = "mutation($id: ID!, $name: String) { updateKey(id: $id, environment: $name) { environment } }"
    for name in ("staging", None):
        assert project.graphql(change, id=project.key_ids["admin"], name=name) == {"updateKey": {"environment": name}}
        eventually(lambda name=name: project.report(project.submit())["environment"] == name)


def test_what_waits_under_another_environments_key_is_not_recognized(project):
    staging, again, production = (key_for(project, name) for name in ("staging", "staging", "production"))
    digests = [digest_of(key).hex()[:16] for key in (again, production, project.keys["submit"])]
    asked = {"params": {"digests": digests}, "headers": {"Authorization": f"Bearer {staging}"}}
    assert project.http.get("/api/keys/recognize", **asked).json() == {"digests": digests[:1]}


@pytest.mark.parametrize(
    ("fields", "environment", "context"),
    [
        ({"context": {"environment": "staging"}}, "staging", {"environment": "staging"}),
        ({"environment": "a", "context": {"environment": "b"}}, "a", {"environment": "b"}),
        ({"environment": {"os": "linux"}}, None, {"environment": {"os": "linux"}}),
        ({"environment": "x" * 257}, None, {"environment": "x" * 257}),
        ({"environment": " ", "context": {"environment": "null"}}, None, {"environment": "null"}),
    ],
)
def test_a_context_may_name_it_and_no_value_refuses_a_report(project, fields, environment, context):
    report = project.report(project.submit(**fields))
    assert (report["environment"], report["context"]) == (environment, context)


@pytest.mark.parametrize("format", ExportFormat)
def test_an_export_keeps_it(project, new_project, format):
    for environment in ("=staging", None):
        project.submit(environment=environment)
    copy = new_project(project.server)
    assert load(copy, project.run(lambda ctx: exported(ctx, format))) == (2, 0, [])
    assert reports(copy.run(exported)) == reports(project.run(exported))
    assert copy.get(environment="=staging")["total"] == 1


@pytest.mark.parametrize("column", ["environment", "Environment"])
@pytest.mark.parametrize("id", ["", "7"])
def test_a_file_that_was_imported_before_the_field_existed_is_not_stored_again(project, column, id):
    assert load(project, json.dumps(REPORT | {"id": id, "context": {column: "staging"}})) == (1, 0, [])
    assert load(project, f"id,category,description,{column}\n{id},observation,off,staging\n") == (0, 1, [])


def test_lists_and_counts_equal_a_recount_after_triage_and_deletion(project):
    chance, now = Random(1), datetime.now(UTC)
    rows = [
        {
            "description": "off",
            "category": chance.choice(list(Category)[:3]),
            "severity": chance.choice(list(Severity)),
            "status": chance.choice(list(Status)),
            "environment": chance.choice(["production", "production", "staging", None]),
            "created_at": (now - timedelta(minutes=37 * number + 1)).isoformat(),
        }
        for number in range(90)
    ]
    load(project, "\n".join(map(json.dumps, rows)))
    eventually(lambda: all(each["issue_id"] for each in project.get(per_page=100)["items"]))
    selection = {"filter": {"environment": "staging", "severity": "low"}, "status": "acknowledged"}
    assert project.http.patch("/api/feedback/bulk", json=selection).json()["updated"]
    for each in project.get(per_page=9)["items"]:
        project.http.delete(f"/api/feedback/{each['id']}").raise_for_status()

    stored = project.get(per_page=100)["items"]
    assert len(stored) == 81
    for name in ("production", "staging", "absent", None):
        given = {"environment": name} if name else {}
        ours = [each for each in stored if name in (None, each["environment"])]
        unresolved = [each for each in ours if each["status"] in ("new", "acknowledged")]
        by_severity = sorted(ours, key=lambda each: -Severity(each["severity"]).rank)
        for options, expected in [
            ({}, ours),
            ({"status": "new,acknowledged"}, unresolved),
            ({"sort": "created_at_asc"}, ours[::-1]),
            ({"sort": "severity_desc"}, by_severity),
        ]:
            page = project.get(per_page=7, page=2, **given, **options)
            assert (page["items"], page["total"]) == (expected[7:14], len(expected))
        summary = project.get("/summary", **given)
        assert +Counter(summary["by_status"]) == Counter(each["status"] for each in ours)
        assert summary["oldest_unresolved"] == (unresolved[-1]["created_at"] if unresolved else None)
        trend = project.graphql("query($f: FeedbackFilter) { feedbackTrend(filter: $f) { count } }", f=given)
        assert sum(point["count"] for point in trend["feedbackTrend"]) == len(ours)
    query = "{ feedbackBreakdown(by: ENVIRONMENT, filter: {severity: HIGH}) { value count } }"
    buckets = {each["value"]: each["count"] for each in project.graphql(query)["feedbackBreakdown"]}
    assert buckets == Counter(each["environment"] for each in stored if each["severity"] == "high")
    others = [each for each in stored if each["environment"] != "staging"]
    assert project.get(**{"not.environment": "staging"})["total"] == len(others)


def test_an_issue_spans_environments_through_a_merge_and_a_split(project):
    _, shared = grouped(project, "one", problem_key="a", environment="production")
    grouped(project, "one", problem_key="a", environment="production")
    from_staging, other = grouped(project, "two", problem_key="b", environment="staging")
    assert [each["id"] for each in issues(project, 'filter: {environment: "staging"}')] == [other]

    merge(project, shared, other)
    query = (
        "query($id: ID!) { issue(id: $id) { environments { value count } } issueBreakdown(by: ENVIRONMENT) { count } }"
    )
    assert project.graphql(query, id=shared) == {
        "issue": {"environments": [{"value": "production", "count": 2}, {"value": "staging", "count": 1}]},
        "issueBreakdown": [{"count": 1}, {"count": 1}],
    }
    apart = split(project, from_staging)["id"]
    assert [each["id"] for each in issues(project, 'filter: {environment: "staging"}')] == [apart]
    assert_equals_a_recount(project)
