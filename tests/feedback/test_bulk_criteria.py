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
    *({"filter": {"ticker": blank}} for blank in ("", " ", "null", None)),
    *({"filter": {"context": blank}} for blank in ({}, "{}")),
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
@pytest.mark.parametrize("criteria", ['ticker: ""', "ticker: null", "context: {}", "status: NEW, since: 2026"])
def test_graphql_refuses_what_would_widen(project, criteria):
    query = f"mutation {{ bulkUpdateFeedback(status: DISMISSED, filter: {{ {criteria} }}) {{ updated }} }}"
    [error] = project.http.post("/graphql", json={"query": query}).json()["errors"]
    assert error["extensions"]["code"] == "INVALID_INPUT"


def test_any_spelling_of_a_whole_filter_is_taken(project):
    project.submit(ticker="A"), project.submit(ticker="B")
    body = {
        "Status": "resolved",
        "ids": None,
        "upTo": None,
        "Filter": {"Ticker": "A", "release": None, "before": 21000101000000},
    }
    assert project.http.patch("/api/feedback/bulk", json=body).json()["updated"] == 1
