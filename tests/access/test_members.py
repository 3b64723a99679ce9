"""What belongs to a person ends with their role, and their work carries their name."""

import json
import time

import pytest
from websockets.sync.client import connect

from tests.access.people import INVITE, audit, members, new_email
from tests.dashboard.test_signin import close_code, greet
from tests.oauth.flows import App, Owner
from tests.support.mcp import connect as connect_agent
from tests.support.servers import eventually

CREATE = (
    "mutation ($name: String!, $scopes: [Scope!]!) { createKey(name: $name, scopes: $scopes) { secret key { id } } }"
)
KEYS = "{ keys { name createdBy owner needsReview } }"


def make_key(maker, name, *scopes):
    return maker.graphql(CREATE, name=name, scopes=scopes)["createKey"]


def with_key(project, key, query, **variables):
    body = {"query": query, "variables": variables}
    return project.http.post("/graphql", json=body, headers={"Authorization": f"Bearer {key['secret']}"}).json()


def works(project, key):
    return project.http.get("/api/viewer", headers={"Authorization": f"Bearer {key['secret']}"}).is_success


def grant_of(person, project, scope):
    return App(project.server.url, project.http).connect(Owner(None, person.http), [scope])


@pytest.mark.parametrize("change", ["removal", "demotion"])
def test_all_that_is_a_persons_ends_in_every_process(server, project, new_person, start_server, change):
    other = start_server(database_url=server.database_url)
    boss, ada = new_person().join(project), new_person().join(project)
    own, shipped = make_key(ada, "laptop", "ADMIN"), make_key(ada, "desktop app", "SUBMIT")
    nested = with_key(project, own, CREATE, name="script", scopes=["READ"])["data"]["createKey"]
    back_door = ada.graphql(INVITE, email=new_email(), role="ADMIN")["inviteMember"]["url"]
    grant, kept = grant_of(ada, project, "triage"), make_key(boss, "kept", "READ")
    cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in ada.http.cookies.items())}
    address = other.url.replace("http", "ws") + "/graphql"

    with connect(address, subprotocols=["graphql-transport-ws"], additional_headers=cookie, proxy=None) as socket:
        assert greet(socket) == "connection_ack"
        assert project.http.get(
            f"{other.url}/api/keys", headers={"Authorization": f"Bearer {own['secret']}"}
        ).is_success
        mutation = (
            "removeMember(email: $email)"
            if change == "removal"
            else "updateMember(email: $email, role: VIEWER) { role }"
        )
        boss.graphql(f"mutation ($email: String!) {{ {mutation} }}", email=ada.email)
        began = time.monotonic()
        # The other process may not have heard yet, and must still make no key for her.
        late = project.http.post(
            f"{other.url}/api/keys",
            json={"name": "late", "scopes": ["admin"]},
            headers={"Authorization": f"Bearer {own['secret']}"},
        )
        assert late.status_code == 401
        assert close_code(socket) == 4403
        assert time.monotonic() - began < 5

    assert ada.scopes() is None
    assert [works(project, key) for key in (own, nested, shipped, kept)] == [False, False, True, True]
    assert not App(server.url, project.http).works(grant)
    assert new_person().accept(back_door).status_code == 404
    assert [key for key in project.graphql(KEYS)["keys"] if key["needsReview"]] == [
        {"name": "desktop app", "createdBy": ada.email, "owner": None, "needsReview": True}
    ]
    assert project.http.post(f"/api/keys/{shipped['key']['id']}/keep").json()["needs_review"] is False
    assert ada.sign_in().status_code == (403 if change == "removal" else 303)
    assert ada.scopes() == (None if change == "removal" else ["READ"])


def test_a_promotion_ends_nothing(project, new_person):
    ada = new_person().join(project, "VIEWER")
    grant = grant_of(ada, project, "read")
    project.http.patch(f"/api/members/{ada.email}", json={"role": "triager"})
    assert ada.scopes() == ["TRIAGE"]
    assert App(project.server.url, project.http).works(grant)


def test_the_last_admin_stays_unless_forced(project, new_person):
    ada, viewer = new_person().join(project), new_person().join(project, "VIEWER")
    path = f"/api/members/{ada.email}"
    for refused in (project.http.delete(path), project.http.patch(path, json={"role": "triager"})):
        assert "last admin" in refused.json()["error"]
    assert ada.scopes() == ["ADMIN"]
    assert project.http.delete(path, params={"force": True}).status_code == 204
    assert members(project) == {viewer.email: "VIEWER"}


def test_revoking_a_key_can_take_those_that_it_made(project):
    for descendants in (False, True):
        parent = make_key(project, "parent", "ADMIN")
        child = with_key(project, parent, CREATE, name="child", scopes=["ADMIN"])["data"]["createKey"]
        grandchild = with_key(project, child, CREATE, name="grandchild", scopes=["READ"])["data"]["createKey"]
        project.http.delete(f"/api/keys/{child['key']['id']}")
        project.http.delete(f"/api/keys/{parent['key']['id']}", params={"descendants": descendants})
        assert works(project, grandchild) is not descendants
    assert [key["createdBy"] for key in project.graphql(KEYS)["keys"] if key["name"] == "grandchild"] == ["child"]


def test_activity_names_the_person_and_their_agent(project, new_person):
    ada, issue = new_person().join(project), project.grouped(project.submit())["issue_id"]
    comment = 'mutation ($id: ID!) { commentOnIssue(id: $id, text: "x") { id } }'
    ada.graphql(comment, id=issue)
    with_key(project, make_key(ada, "ci", "TRIAGE"), comment, id=issue)
    with connect_agent(f"{project.server.url}/mcp", grant_of(ada, project, "triage")["access_token"]) as agent:
        agent.call("comment_on_issue", id=issue, text="x")
    with_key(project, make_key(project, ada.email, "TRIAGE"), comment, id=issue)

    own, key, agent, impostor = (
        each["by"] for each in project.http.get(f"/api/issues/{issue}/activity").json()["items"]
    )
    assert (own, key, impostor) == (ada.email, f"{ada.email} via ci", f"key “{ada.email}”")
    assert agent.startswith(f"{ada.email} via ")
    assert agent.endswith("(OAuth)")


def test_the_audit_log_has_what_was_done_and_no_text(project, new_person):
    earlier, ada = len(audit(project)), new_person().join(project)
    report = project.submit("private words")
    delete = "mutation ($id: ID!) { deleteFeedback(id: $id) }"
    ada.http.get("/feedback/export", params={"search": "private words"})
    assert [ada.graphql(delete, id=report)["deleteFeedback"] for _ in range(2)] == [True, False]
    assert "errors" in ada.ask('mutation { setRepository(url: "https://example.org/a/b") { url } }')
    ada.graphql('mutation { setRepository(url: "https://example.org/a/b", kind: GITLAB) { url } }')
    key = make_key(ada, "ci", "READ")["key"]["id"]
    ada.graphql("mutation ($id: ID!) { revokeKey(id: $id) }", id=key)
    new_person().http.post("/login", data={"key": project.keys["read"]})

    assert audit(project)[earlier:] == [
        ("admin", "invite_member", f"{ada.email} as admin"),
        (ada.email, "join", "as admin, invited by admin"),
        (ada.email, "sign_in", "invitation, from 127.0.0.1"),
        (ada.email, "export_feedback", "ndjson, filtered by search"),
        (ada.email, "delete_feedback", f"id: {report}"),
        (ada.email, "set_repository", "url, kind: gitlab"),
        (ada.email, "create_key", f"ci (read), {key}"),
        (ada.email, "revoke_key", f"ci (read), {key}"),
        ("read", "sign_in", "key, from 127.0.0.1"),
    ]
    first = project.http.get("/api/audit", params={"first": 2}).json()
    rest = project.http.get("/api/audit", params={"after": first["end_cursor"]}).json()
    assert [each["action"] for each in [*first["items"], rest["items"][0]]] == ["sign_in", "revoke_key", "create_key"]
    assert "private" not in json.dumps(audit(project))


def test_a_restore_revives_nobody(start_server, new_project, new_person, tmp_path):
    server = start_server()
    project = new_project(server, "default")
    boss, left, deleted, demoted = (new_person(at=server).join(project) for _ in range(4))
    key, used = make_key(left, "laptop", "ADMIN"), boss.graphql(INVITE, email=new_email(), role="ADMIN")
    server.command("backup", backup := tmp_path / "backup")

    project.http.delete(f"/api/members/{left.email}")
    project.http.patch(f"/api/members/{demoted.email}", json={"role": "viewer"})
    project.http.delete(f"/api/people/{deleted.email}", headers=project.auth("instance"))
    new_person(at=server).accept(used["inviteMember"]["url"])
    boss.http.post(
        "/login/account", data={"current": "correct horse battery", "password": "a password that has not leaked"}
    )
    server.command("restore", backup, "--yes")

    eventually(lambda: members(project) == {boss.email: "ADMIN", demoted.email: "VIEWER"})
    assert [person.scopes() for person in (boss, left, deleted, demoted)] == [["ADMIN"], None, None, None]
    assert [person.sign_in().status_code for person in (boss, left, deleted, demoted)] == [401, 403, 401, 303]
    assert not works(project, key)
    assert new_person(at=server).accept(used["inviteMember"]["url"]).status_code == 404
    assert ("admin", "remove_member", left.email) in audit(project)


def test_an_assignee_is_a_member_once_there_are_any(project, new_person):
    issue = project.grouped(project.submit())["issue_id"]

    def assign(assignee):
        return project.http.patch(f"/api/issues/{issue}", json={"assignee": assignee}).json()

    assert assign("Someone")["assignee"] == "Someone"
    ada = new_person().join(project)
    assert assign("Someone")["assignee"] == "Someone"
    assert ada.email in assign("Nobody")["error"]
    assert (
        project.http.patch("/api/issues/bulk", json={"ids": [issue], "assignee": "Nobody"}).json()["field"]
        == "assignee"
    )
    assert assign(ada.email.upper())["assignee"] == ada.email
    assert assign("")["assignee"] is None
