"""A bulk update drops nothing that was meant to narrow it."""

import pytest

from tests.support.mcp import connect

NEW = {"status": "new"}
WIDENING = [
    {"filter": NEW, "tool_name": "quote"},
    {"filter": NEW, "Before": "2026-01-01"},
    {"filter": NEW, "keep_ids": ["a"]},
    {"Filter": NEW | {"tickr": "A"}},
    {"filter": '{"status": "new", "tickr": "A"}'},
    {"filter": {"ticker": "A"}, "FILTER": NEW},
    {"filter": {"ticker": "A", "Ticker": "B"}},
    {"ids": ["a"], "severity": "low"},
    *({"filter": NEW | {"tool_name": blank}} for blank in ("", " ", "null", None)),
    *({"filter": NEW | {"not": blank}} for blank in (None, "", [], {}, [{}], [None], {"tool_name": ""})),
    {"filter": NEW | {"not": [{"severity": "high"}, {"tool_name": None}]}},
    {"filter": NEW | {"not": {"tool_names": ["a", ""]}}},
    {"filter": NEW | {"not": '{"severity": "high", "release": ""}'}},
    {"filter": NEW | {"search": " "}},
    {"filter": {}},
    *({"filter": NEW | {"context": blank}} for blank in ({}, "{}")),
    *({"filter": NEW | {"since": digits}} for digits in ("2026", 2026, 7, -3600, "202602")),
    {"filter": NEW | {"severity": ","}},
]


@pytest.fixture
def untouched(project):
    report_id = project.submit()
    yield
    assert project.report(report_id)["status"] == "new"


@pytest.mark.usefixtures("untouched")
def test_rest_and_mcp_refuse_what_would_widen(project):
    with connect(f"{project.server.url}/mcp", project.keys["triage"]) as agent:
        for given in WIDENING:
            response = project.http.patch("/api/feedback/bulk", json={"status": "dismissed", **given})
            assert response.status_code == 400, given
            assert agent.refusal("bulk_update_feedback", status="dismissed", **given).code == "INVALID_INPUT", given
    in_url = project.http.patch("/api/feedback/bulk?ticker=A", json={"status": "dismissed", "filter": NEW})
    assert in_url.status_code == 400


@pytest.mark.usefixtures("untouched")
def test_issues_and_splits_refuse_a_blank_criterion(project):
    project.grouped(project.get()["items"][0]["id"])
    filter = NEW | {"tool_name": ""}
    answers = [
        project.http.patch("/api/issues/bulk", json={"status": "dismissed", "filter": filter}),
        project.http.post("/api/issues/split", json={"filter": filter}),
    ]
    assert [(answer.status_code, answer.json()["field"]) for answer in answers] == [(400, "tool_name")] * 2
    with connect(f"{project.server.url}/mcp", project.keys["triage"]) as agent:
        assert "tool_name is blank" in agent.refusal("bulk_update_issues", status="dismissed", filter=filter).text
        assert "tool_name is blank" in agent.refusal("split_issue", filter=filter).text


@pytest.mark.usefixtures("untouched")
@pytest.mark.parametrize(
    "change",
    [
        "bulkUpdateFeedback(status: DISMISSED, filter: $$) { updated }",
        "bulkUpdateIssues(status: DISMISSED, filter: $$) { updated }",
        "splitIssue(filter: $$) { id }",
    ],
)
def test_graphql_refuses_what_would_widen(project, change):
    def error(criterion, **variables):
        declared = "($tool: String)" if "$tool" in criterion else ""
        query = f"mutation {declared} {{ {change.replace('$$', f'{{ status: NEW, {criterion} }}')} }}"
        [error] = project.http.post("/graphql", json={"query": query, "variables": variables}).json()["errors"]
        assert error["extensions"]["code"] == "INVALID_INPUT"
        return error["message"]

    assert "since" in error("since: 2026")
    for criterion in ('toolName: ""', "toolName: null", "toolName: $tool", "not: [{ severity: LOW, toolName: $tool }]"):
        assert "tool_name is blank" in error(criterion)
    assert "tool_name is blank" in error("toolName: $tool", tool=None)


def test_graphql_takes_a_variable_that_has_a_value_or_a_default(project):
    project.submit(tool_name="a"), project.submit(tool_name="b"), project.submit(tool_name="b")
    query = """mutation ($tool: String = "a", $ids: [ID!]) {
        bulkUpdateFeedback(ids: $ids, filter: { toolName: $tool }, status: DISMISSED) { updated } }"""

    assert project.graphql(query)["bulkUpdateFeedback"]["updated"] == 1
    assert project.graphql(query, tool="b")["bulkUpdateFeedback"]["updated"] == 2


def test_any_spelling_of_a_whole_filter_is_taken(project):
    project.submit(ticker="A"), project.submit(ticker="B")
    body = {
        "Status": "resolved",
        "ids": None,
        "upTo": None,
        "Filter": {"Ticker": "A", "before": 21000101000000},
    }
    assert project.http.patch("/api/feedback/bulk", json=body).json()["updated"] == 1
