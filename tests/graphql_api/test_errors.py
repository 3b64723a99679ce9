"""GraphQL errors and scope checks."""

import json

import pytest

from tests.graphql_api.clients import SSE, SUBMIT, first_error, post, stream_cursor, subscribe

LIST = "query($filter: FeedbackFilter) { feedbackList(filter: $filter) { totalCount } }"


@pytest.mark.parametrize(
    ("query", "variables", "field"),
    [
        ("{ viewer", {}, "query"),
        ("", {}, "query"),
        ("{ viewer { } }", {}, "query"),
        ("{ nothing }", {}, None),
        ("query A { __typename } query B { __typename }", {}, None),
        ("{ ...A } fragment A on Query { ...A }", {}, None),
        ("{ feedback { id } }", {}, "id"),
        ("{ feedbackList(first: -1) { totalCount } }", {}, "first"),
        ('{ feedbackList(after: "junk") { totalCount } }', {}, "after"),
        ("{ feedbackList(filter: {status: [NEW, OLD]}) { totalCount } }", {}, "status"),
        ("{ feedbackList(filter: {since: true}) { totalCount } }", {}, "since"),
        ('mutation { submitFeedback(input: {description: "x"}) { id } }', {}, "category"),
        ("query($n: Int) { feedbackList(first: $n) { totalCount } }", {"n": 2**40}, "first"),
        ("query($s: FeedbackSort = SEVERITY_DESC) { feedbackList(sort: $s) { totalCount } }", {"s": None}, "sort"),
        (LIST, {"filter": {"minSeverity": "urgent"}}, "minSeverity"),
        (LIST, {"filter": {"status": ["NEW", 3]}}, "status"),
        (LIST, {"filter": {"status": []}}, "status"),
        (LIST, {"filter": {"since": "yesterday"}}, "since"),
        (LIST, {"filter": {"colour": "red"}}, "colour"),
        (SUBMIT, {}, "input"),
        (SUBMIT, {"input": {"category": "OBSERVATION"}}, "description"),
        ("subscription { feedbackAdded { cursor } }", {}, None),
    ],
)
def test_bad_input_is_named(reader, query, variables, field):
    assert first_error(post(reader, query, **variables)) == ("INVALID_INPUT", field)


def test_an_invalid_enum_value_error_lists_the_valid_ones(reader):
    assert "LOW, MEDIUM, HIGH" in post(reader, LIST, filter={"minSeverity": "x"})["errors"][0]["message"]


@pytest.mark.parametrize("text", ["\ud800", "\x00", "y" * 100_000], ids=["surrogate", "nul", "long"])
def test_any_text_can_be_quoted_in_an_error(reader, text):
    requests = [
        {"query": text},
        {"query": "{ __typename }", "operationName": text},
        {"query": LIST, "variables": {"filter": {text: 1}}},
        {"query": LIST, "variables": {"filter": {"status": text}}},
        {"query": f'{{ feedbackList(first: "{text}") {{ totalCount }} }}'},
    ]
    for request in requests:
        response = reader.http.post(
            "/graphql", content=json.dumps(request), headers={"Content-Type": "application/json"}
        )
        assert (response.status_code, first_error(response.json())[0]) == (200, "INVALID_INPUT")
        assert len(response.content) < 3000


def test_an_unexpected_error_is_logged_and_shows_no_detail(start_server, new_project):
    server = start_server()
    project = new_project(server)
    project.submit()
    server.sql("ALTER TABLE status_history RENAME TO secret_name")
    body = post(project, "{ feedbackList { nodes { history { by } } } }")
    assert first_error(body) == ("INTERNAL", None)
    assert body["errors"][0]["path"] == ["feedbackList", "nodes", 0, "history"]
    assert "status_history" not in str(body)
    assert "UndefinedTable" in server.log


def test_a_wrong_key_and_a_large_body_keep_their_http_status(reader):
    wrong = reader.http.post("/graphql", json={"query": "{ __typename }"}, headers={"Authorization": "Bearer no"})
    large = reader.http.post("/graphql", json={"query": "{ __typename }" + " " * 2**20})
    assert (wrong.status_code, first_error(wrong.json())[0]) == (401, "UNAUTHENTICATED")
    assert (large.status_code, first_error(large.json())[0]) == (413, "TOO_LARGE")


def test_a_form_cannot_post_an_operation(reader):
    response = reader.http.post(
        "/graphql", content='{"query": "{ __typename }"}', headers={"Content-Type": "text/plain"}
    )
    assert (response.status_code, first_error(response.json())[0]) == (415, "INVALID_INPUT")


def test_another_projects_ids_and_cursors_reach_nothing(project, reader):
    report = project.submit()
    cursor = project.graphql("{ feedbackList { pageInfo { endCursor } } }")["feedbackList"]["pageInfo"]["endCursor"]
    assert reader.graphql("query($id: ID!) { feedback(id: $id) { id } }", id=report) == {"feedback": None}
    update = "mutation($id: ID!) { updateFeedback(id: $id, status: RESOLVED) { id } }"
    assert first_error(post(reader, update, id=report)) == ("NOT_FOUND", "id")
    listing = "query($c: String) { feedbackList(after: $c) { totalCount } }"
    assert first_error(post(reader, listing, c=cursor)) == ("INVALID_INPUT", "after")
    resume = "subscription($c: String) { feedbackAdded(after: $c) { cursor } }"
    with subscribe(reader, SSE, resume, c=stream_cursor(project)) as results:
        assert [first_error(result) for result in results] == [("INVALID_INPUT", "after")]
