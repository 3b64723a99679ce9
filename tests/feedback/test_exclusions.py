"""Filters with several tools, and with `not`, through each interface and in streams."""

import pytest

from tests.graphql_api.clients import MODERN, events, stream_cursor, subscribe
from tests.support.mcp import connect
from tests.support.projects import Project

REPORTS = {
    "a": {"tool_name": "a", "description": "a timeout", "context": {"env": "test"}},
    "b": {"tool_name": "b", "description": "b timeout", "severity": "high"},
    "c": {"tool_name": "c", "description": "c is stale", "severity": "high"},
    "none": {"description": "none"},
}
CASES = [
    ({"toolNames": ["a", "c", "a"]}, "a c"),
    ({"toolNames": ["a", "b"], "search": "timeout", "not": {"severity": "HIGH"}}, "a"),
    ({"not": {"toolName": "a"}}, "b c none"),
    ({"not": {"toolNames": ["a", "b"], "severity": "HIGH"}}, "a c none"),
    ({"not": [{"toolName": "a"}, {"severity": "HIGH"}]}, "none"),
    ({"not": {"search": "timeout"}}, "c none"),
    ({"not": {"context": {"env": "test"}}}, "b c none"),
    ({"not": {"toolName": ""}}, "a b c none"),
]
CHANGES = """subscription($filter: FeedbackFilter, $after: String) {
    feedbackChanged(filter: $filter, after: $after) { kind feedback { description } }
}"""


@pytest.fixture(scope="module")
def filled(server):
    project = Project(server)
    cursor = stream_cursor(project)
    for fields in REPORTS.values():
        project.submit(**fields)
    yield project, cursor
    project.http.close()


def names(reports):
    return " ".join(report["description"].split()[0] for report in reports)


@pytest.mark.parametrize(("filter", "expected"), CASES)
def test_a_list_and_a_stream_select_the_same_reports(filled, filter, expected):
    project, cursor = filled
    query = "query($f: FeedbackFilter) { feedbackList(filter: $f, sort: CREATED_AT_ASC) { nodes { description } } }"
    assert names(project.graphql(query, f=filter)["feedbackList"]["nodes"]) == expected
    with subscribe(project, MODERN, CHANGES.replace("Changed", "Added"), filter=filter, after=cursor) as results:
        assert names(event["feedback"] for event in events(results, len(expected.split()))) == expected


def test_rest_and_mcp_take_the_same_filters(filled):
    project, _ = filled
    assert names(project.get(tool_names="a,c")["items"]) == "c a"
    assert names(project.get(**{"not": '{"tool_names": ["a", "b"], "severity": "high"}'})["items"]) == "none c a"
    assert names(project.get(**{"not.tool_name": "a", "not.severity": "high"})["items"]) == "none"
    assert names(project.get(**{"not.tool_name": ["a", "b"]})["items"]) == "none c"
    with connect(project.server.url + "/mcp", project.keys["read"]) as agent:
        page = agent.call("list_feedback", **{"tool_names": ["a", "b"], "not": [{"severity": "high"}]})
    assert names(page["items"]) == "a"


@pytest.mark.parametrize(
    ("parameters", "status", "field"),
    [
        ({"not.tool": "a"}, 400, "not"),
        ({"not": '{"not": {"tool_name": "a"}}'}, 400, "not"),
        ({"not": "a"}, 400, "not"),
        ({"not.status": "gone"}, 400, "status"),
        ({"not": ['{"tool_name": "a"}'] * 11}, 413, "not"),
        ({"tool_names": list(range(51))}, 413, "tool_names"),
    ],
)
def test_a_bad_exclusion_is_refused(filled, parameters, status, field):
    response = filled[0].http.get("/api/feedback", params=parameters)
    assert (response.status_code, response.json()["field"]) == (status, field)


def test_a_stream_delivers_a_report_that_enters_or_leaves_an_excluded_status(project):
    cursor = stream_cursor(project)
    report = project.grouped(project.submit())["id"]
    for change in ({"status": "acknowledged"}, {"status": "new"}, {"resolution_notes": "x"}, {"status": "resolved"}):
        project.http.patch(f"/api/feedback/{report}", json=change).raise_for_status()
    project.http.delete(f"/api/feedback/{project.submit()}").raise_for_status()

    with subscribe(project, MODERN, CHANGES, filter={"not": {"status": "NEW"}}, after=cursor) as results:
        assert [event["kind"] for event in events(results, 4)] == ["UPDATED"] * 3 + ["DELETED"]
