"""Issues over REST."""

import pytest

from tests.issues.helpers import issue_of, store, suggest


def make_issues(project, *tools):
    reports = store(project, [{"description": "The price is stale", "tool_name": tool} for tool in tools])
    return reports, [issue_of(project, report) for report in reports]


def send(project, method, path, body=None):
    response = project.http.request(method, f"/api/issues{path}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def test_an_issue_is_read_changed_and_commented_on(project):
    [report, _], [issue, other] = make_issues(project, "a", "b")
    read = send(project, "GET", f"/{issue}")
    assert send(project, "GET", "?tool_name=a")["items"] == [read]
    assert [example["id"] for example in send(project, "GET", f"/{issue}/brief")["examples"]] == [report]
    assert [each["id"] for each in send(project, "GET", f"/{issue}/similar")["items"]] == [other]

    # A client may send back a whole object. The path decides which issue changes.
    changes = {"status": "resolved", "assignee": "ann"}
    assert send(project, "PATCH", f"/{issue}", read | changes | {"id": other}) == read | changes
    assert project.report(report)["status"] == "resolved"
    send(project, "POST", f"/{issue}/comments", {"text": "Fixed upstream"})
    [entry] = send(project, "GET", f"/{issue}/activity?last=1")["items"]
    assert (entry["kind"], entry["by"], entry["text"]) == ("comment", "admin", "Fixed upstream")


def test_issues_are_merged_unmerged_and_split(project):
    reports, [a, _, b, c, d] = make_issues(project, "a", "a", "b", "c", "d")
    suggest(project, (b, c, 0.5), (a, d, 0.4))
    assert [each["score"] for each in send(project, "GET", "/suggestions")["items"]] == [0.5, 0.4]
    assert send(project, "POST", "/suggestions/reject", {"id": a, "other": d}) == {"rejected": True}
    assert send(project, "POST", "/suggestions/accept", {"id": b, "other": c})["count"] == 2

    assert send(project, "POST", "/merge", {"into": a, "ids": [d]})["count"] == 3
    assert [each["id"] for each in send(project, "GET", f"/{d}/merged")["items"]] == [d]
    assert send(project, "POST", f"/{d}/unmerge")["id"] == d
    assert send(project, "POST", "/split", {"feedback_ids": reports[:1]})["id"] == issue_of(project, reports[0]) != a


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "field"),
    [
        ("GET", "/none", None, 404, "id"),
        ("GET", "/none/activity", None, 404, "id"),
        ("GET", "?sort=size", None, 400, "sort"),
        ("GET", "?asignee=ann", None, 400, "asignee"),
        ("PATCH", "/none", {"status": "resolved"}, 404, "id"),
        ("PATCH", "/none", [], 400, None),
        ("POST", "/none/comments", {"text": " "}, 400, "text"),
    ],
)
def test_a_bad_request_names_its_field(project, method, path, body, status, field):
    response = project.http.request(method, f"/api/issues{path}", json=body)
    assert (response.status_code, response.json().get("field")) == (status, field)
