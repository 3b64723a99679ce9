"""Queries and mutations over HTTP."""

from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from pydantic.alias_generators import to_camel

from tests.graphql_api.clients import SUBMIT, first_error, post, stream_cursor

PAGE = """query($filter: FeedbackFilter, $sort: FeedbackSort! = CREATED_AT_DESC,
               $first: Int, $after: String, $last: Int, $before: String) {
    feedbackList(filter: $filter, sort: $sort, first: $first, after: $after, last: $last, before: $before) {
        nodes { id } edges { cursor node { id } } totalCount
        pageInfo { hasNextPage hasPreviousPage startCursor endCursor }
    }
}"""
UPDATE = """mutation($id: ID!, $status: Status, $notes: String) {
    updateFeedback(id: $id, status: $status, resolutionNotes: $notes) { status resolutionNotes }
}"""
BULK = """mutation($ids: [ID!], $filter: FeedbackFilter, $upTo: String) {
    bulkUpdateFeedback(ids: $ids, filter: $filter, upTo: $upTo, status: RESOLVED) { updated notFound }
}"""


def page(project, **variables):
    return project.graphql(PAGE, **variables)["feedbackList"]


def ids(connection):
    return [node["id"] for node in connection["nodes"]]


def test_a_report_reads_back_as_it_does_over_rest(project):
    given = {
        "category": "DATA_ANOMALY",
        "severity": "HIGH",
        "description": "price is 100 times too high",
        "ticker": "SEMI.AU",
        "portfolioName": "Growth",
        "toolName": "get_holdings",
        "observedValue": {"price": 1520.5},
        "expectedValue": [15.205, None],
        "sessionId": "s1",
        "clientType": "tests",
        "release": "1.4.0",
        "context": {"region": "au"},
    }
    receipt = project.graphql(SUBMIT, input=given | {"timestamp": "2026-03-01T12:00:00+02:00"})["submitFeedback"]
    assert (receipt["sessionId"], receipt["repairs"]) == ("s1", [])

    report = project.report(receipt["id"])
    rest = {to_camel(name): value for name, value in report.items() if name not in ("issue_id", "stack")}
    read = project.graphql(f"query($id: ID!) {{ feedback(id: $id) {{ {' '.join(rest)} }} }}", id=receipt["id"])
    assert read["feedback"] == rest | {name: rest[name].upper() for name in ("category", "severity", "status")}
    assert read["feedback"].items() >= (given | {"observedAt": "2026-03-01T10:00:00Z"}).items()


@pytest.mark.parametrize("unknown", ["0195f000-0000-7000-8000-000000000000", "fb_1", "", "\x00"])
def test_an_unknown_id_is_null(project, unknown):
    assert project.graphql("query($id: ID!) { feedback(id: $id) { id } }", id=unknown) == {"feedback": None}


def test_pages_go_forwards_and_backwards(project):
    newest_first = [project.submit() for _ in range(5)][::-1]
    first = page(project, first=2)
    second = page(project, first=3, after=first["pageInfo"]["endCursor"])
    assert ids(first) + ids(second) == newest_first
    assert [edge["node"] for edge in first["edges"]] == first["nodes"]
    assert first["pageInfo"] == {
        "hasNextPage": True,
        "hasPreviousPage": False,
        "startCursor": first["edges"][0]["cursor"],
        "endCursor": first["edges"][1]["cursor"],
    }
    assert (second["pageInfo"]["hasNextPage"], second["totalCount"]) == (False, 5)
    assert ids(page(project, last=2, before=second["pageInfo"]["startCursor"])) == ids(first)


def test_filters_and_sorts_reach_the_list(project):
    high = project.submit("server is down", severity="high", ticker="SEMI.AU", context={"region": "au"})
    low = project.submit("typo", severity="low", tool_name="help")
    assert ids(page(project, sort="SEVERITY_DESC")) == ids(page(project, sort="CREATED_AT_ASC")) == [high, low]
    for narrowing in (
        {"minSeverity": "MEDIUM"},
        {"ticker": "semi.au"},
        {"search": "down"},
        {"context": {"region": "au"}},
    ):
        assert ids(page(project, filter=narrowing)) == [high]
    assert ids(page(project, filter={"toolName": "help", "release": "", "since": 0, "status": ["NEW"]})) == [low]


@pytest.mark.parametrize(
    "selection",
    ["n: totalCount", "... on FeedbackConnection { n: totalCount }", "...Total", "n: totalCount @skip(if: false)"],
)
def test_the_total_is_found_however_it_is_selected(project, selection):
    project.submit()
    fragment = "fragment Total on FeedbackConnection { ... { n: totalCount } }" if selection == "...Total" else ""
    assert project.graphql(f"{{ feedbackList {{ {selection} }} }} {fragment}") == {"feedbackList": {"n": 1}}


def test_an_update_tells_omitted_from_null(project):
    report = project.submit()
    project.graphql(UPDATE, id=report, notes="looking")
    kept = project.graphql(UPDATE, id=report, status="RESOLVED")["updateFeedback"]
    cleared = project.graphql(UPDATE, id=report, status=None, notes=None)["updateFeedback"]
    assert kept == {"status": "RESOLVED", "resolutionNotes": "looking"}
    assert cleared == {"status": "RESOLVED", "resolutionNotes": None}


def test_each_mutation_of_a_request_sees_the_history_so_far(project):
    data = project.graphql(
        """mutation($id: ID!) {
            a: updateFeedback(id: $id, status: ACKNOWLEDGED) { history { status } }
            b: updateFeedback(id: $id, status: RESOLVED, resolutionNotes: "done") {
                history { by status resolutionNotes }
            }
        }""",
        id=project.submit(),
    )
    assert data["a"]["history"] == [{"status": "ACKNOWLEDGED"}]
    assert data["b"]["history"][1:] == [{"by": "admin", "status": "RESOLVED", "resolutionNotes": "done"}]


def test_bulk_update_by_ids_and_by_filter(project):
    early = [project.submit(tool_name="quote") for _ in range(2)]
    cursor = stream_cursor(project)
    late = project.submit(tool_name="quote")
    assert project.graphql(BULK, ids=[early[0], "nope"])["bulkUpdateFeedback"] == {"updated": 1, "notFound": ["nope"]}
    assert project.graphql(BULK, filter={"toolName": "quote"}, upTo=cursor)["bulkUpdateFeedback"]["updated"] == 2
    assert ids(page(project, filter={"status": ["NEW"]})) == [late]
    assert first_error(post(project, BULK, filter={"toolName": " "})) == ("INVALID_INPUT", "toolName")
    assert first_error(post(project, BULK, filter={})) == ("INVALID_INPUT", "filter")


def test_delete_says_whether_there_was_a_report(project):
    data = project.graphql(
        "mutation($id: ID!) { first: deleteFeedback(id: $id) again: deleteFeedback(id: $id) }", id=project.submit()
    )
    assert data == {"first": True, "again": False}


def test_summary_and_trend(project):
    oldest = project.submit(severity="high", category="tool_error")
    project.submit(severity="low")
    data = project.graphql(
        """query($since: DateTime) {
            feedbackSummary {
                total unresolvedHigh oldestUnresolved
                byStatus { status count } bySeverity { severity count } byCategory { category count }
            }
            feedbackTrend(filter: {since: $since, severity: LOW}, granularity: HOUR) { start count }
        }""",
        since=(datetime.now(UTC) - timedelta(hours=3)).isoformat(),
    )
    summary, trend = data["feedbackSummary"], data["feedbackTrend"]
    assert (summary["total"], summary["unresolvedHigh"]) == (2, 1)
    assert summary["oldestUnresolved"] == project.report(oldest)["created_at"]
    assert {row["severity"]: row["count"] for row in summary["bySeverity"]} == {"LOW": 1, "MEDIUM": 0, "HIGH": 1}
    assert {"status": "NEW", "count": 2} in summary["byStatus"]
    assert {"category": "TOOL_ERROR", "count": 1} in summary["byCategory"]
    assert len(trend) >= 4
    assert sum(point["count"] for point in trend) == 1


def test_a_key_is_made_used_and_revoked(project):
    made = project.graphql(
        'mutation { createKey(name: "ci", scopes: [READ]) { secret key { id name scopes createdAt } } }'
    )
    key, headers = made["createKey"]["key"], {"Authorization": f"Bearer {made['createKey']['secret']}"}
    viewer = post(project, "{ viewer { project scopes } }", headers=headers)["data"]["viewer"]
    assert viewer == {"project": project.name, "scopes": ["READ"]}
    assert key in project.graphql("{ keys { id name scopes createdAt } }")["keys"]

    assert project.graphql("mutation($id: ID!) { revokeKey(id: $id) }", id=key["id"]) == {"revokeKey": True}
    assert project.http.post("/graphql", json={"query": "{ __typename }"}, headers=headers).status_code == 401


def test_a_visitor_leaves_a_message_without_a_key(start_server, new_project):
    server = start_server(visitor_projects="open")
    project = new_project(server, "open")

    def leave(name, **message):
        query = "mutation($to: String!, $input: MessageInput!) { submitMessage(project: $to, input: $input) }"
        request = {"query": query, "variables": {"to": name, "input": message}}
        return httpx2.post(f"{server.url}/graphql", json=request, timeout=60).json()

    left = leave("open", message=" hello ", email="ann@example.com")["data"]["submitMessage"]
    assert first_error(leave("open", message="hello", email="ann")) == ("INVALID_INPUT", "email")
    assert first_error(leave("default", message="hello")) == ("NOT_FOUND", "project")

    listed = project.graphql(
        "{ messages { totalCount pageInfo { hasNextPage } nodes { id message name topic email createdAt } } }"
    )
    [message] = listed["messages"]["nodes"]
    assert (message["id"], message["message"], message["email"]) == (left, "hello", "ann@example.com")
    assert listed["messages"]["totalCount"] == 1
    assert project.graphql("mutation($id: ID!) { deleteMessage(id: $id) }", id=left) == {"deleteMessage": True}


JSON, GRAPHQL_JSON, EVENTS = "application/json", "application/graphql-response+json", "text/event-stream"
PARTS = "multipart/mixed;subscriptionSpec=1.0"


@pytest.mark.parametrize(
    ("accept", "for_query", "for_subscription"),
    [
        (f"{JSON};q=0.9, {GRAPHQL_JSON}", GRAPHQL_JSON, GRAPHQL_JSON),
        (f"{GRAPHQL_JSON}; q=0.5, */*", JSON, JSON),
        (f"{GRAPHQL_JSON}, {JSON}", GRAPHQL_JSON, GRAPHQL_JSON),
        (f"{JSON};q=0, */*", GRAPHQL_JSON, GRAPHQL_JSON),
        (f"{EVENTS};q=0.1, {JSON}", JSON, EVENTS),
        (f"{JSON};q=0.1, {EVENTS}", EVENTS, EVENTS),
        (f"{EVENTS};q=0, {JSON}", JSON, JSON),
        (f"{PARTS};q=0.5, {EVENTS}", EVENTS, EVENTS),
        (f"{PARTS}, {EVENTS}", "multipart/mixed", "multipart/mixed"),
        (f"multipart/mixed;deferSpec=20220824, {JSON}", JSON, "multipart/mixed"),
        (f"{JSON};q=high, ;;q=,", JSON, JSON),
    ],
)
def test_the_media_type_follows_q_values_and_then_order(reader, accept, for_query, for_subscription):
    for query, wanted in [
        ("{ __typename }", for_query),
        ("subscription { feedbackAdded { cursor } }", for_subscription),
    ]:
        with reader.http.stream("POST", "/graphql", json={"query": query}, headers={"Accept": accept}) as response:
            assert response.headers["content-type"].partition(";")[0] == wanted
