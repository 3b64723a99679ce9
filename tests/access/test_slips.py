"""What a person gets wrong while running a project is refused with its cause, or understood."""

from contextlib import closing

import pytest

from tests.access.people import Person
from tests.calls.samples import call, send

HOOK = "https://hooks.example.com/a"


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("POST /api/erase", {"user_id": "u1", "dry": True}, "'dry'"),
        ("POST /api/erase", {"user_id": "u1", "project": "shop"}, "'project'"),
        ("POST /api/erase?dry=true", {"user_id": "u1"}, "not in the URL"),
        ("POST /api/feedback/bulk-delete", {"ids": ["REPORT"], "dry_rum": True}, "Did you mean dry_run?"),
        ("POST /api/keys", {"name": "a", "scopes": ["submit"], "enviroment": "staging"}, "Did you mean environment?"),
        ("PUT /api/alert-rules/a", {"url": HOOK, "environment": "production"}, "'environment'"),
        ("PATCH /api/project", {"retention_days": 1, "project": "shop"}, "'project'"),
        ("DELETE /api/projects/a?confirm=a&dry_run=true", None, "'dry_run'"),
        ("DELETE /api/feedback/REPORT?dry_run=true", None, "'dry_run'"),
        ("DELETE /api/members/ada@example.org?project=shop", None, "'project'"),
    ],
)
def test_an_unknown_option_of_a_setting_or_a_deletion_is_refused(project, route, body, cause):
    report = project.submit(user_id="u1")
    body = body | {"ids": [report]} if body and "ids" in body else body
    answer = project.http.request(*route.replace("REPORT", report).split(), json=body, headers=project.auth("instance"))
    assert (answer.status_code, project.get()["total"]) == (400, 1)
    assert cause in answer.json()["error"]


def test_a_deletion_takes_its_options_from_the_body_too(project):
    parent = project.http.post("/api/keys", json={"name": "parent", "scopes": ["admin"]}).json()
    as_parent = {"Authorization": f"Bearer {parent['secret']}"}
    project.http.post("/api/keys", json={"name": "child", "scopes": ["read"]}, headers=as_parent).raise_for_status()
    project.http.request("DELETE", f"/api/keys/{parent['key']['id']}", json={"descendants": True}).raise_for_status()
    assert {"parent", "child"}.isdisjoint(key["name"] for key in project.http.get("/api/keys").json()["items"])


def test_renaming_a_misspelt_project_is_not_taken_for_a_repeat(project):
    answer = project.http.patch("/api/projects/misspelt", json={"to": project.name}, headers=project.auth("instance"))
    assert (answer.status_code, answer.json()["error"]) == (404, "There is no project named misspelt.")


@pytest.mark.parametrize("by", ["text", "user_id"])
def test_an_address_that_was_sent_as_a_user_id_is_erased_in_any_letter_case(project, by):
    for user in ("Karl@Example.org", "karla@example.org"):
        project.submit(user_id=user)
        send(project, [call(user_id=user)])
    assert project.http.get("/api/feedback", params={"user_id": "KARL@example.org"}).json()["total"] == 1
    erased = project.http.post("/api/erase", json={by: "karl@example.org"}).json()
    assert (erased["reports"], erased["calls"], project.get()["total"]) == (1, 1, 1)


def test_other_user_ids_keep_their_letter_case(project):
    project.submit(user_id="aB3x")
    assert project.http.post("/api/erase", json={"user_id": "ab3x"}).json()["total"] == 0


def test_a_refusal_says_how_to_get_what_is_missing(project):
    assert "key create --scope instance" in project.http.post("/api/projects", json={"name": "a"}).json()["error"]
    viewer = Person(project.server).join(project, "VIEWER")
    with closing(viewer.http):
        assert "needs the role admin" in viewer.http.get("/audit").text


@pytest.mark.parametrize(
    ("asked", "to"), [("/p/a/issues/?environment=b", "/p/a/issues?environment=b"), ("//example.com/", "/example.com")]
)
def test_a_page_is_found_with_a_trailing_slash(project, asked, to):
    answer = project.http.get(project.server.url + asked, headers={"Accept": "text/html"})
    assert (answer.status_code, answer.headers["location"]) == (303, to)
