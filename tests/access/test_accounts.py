"""Invitations, passwords and sessions."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.access.people import MAX_ATTEMPTS_ON_ACCOUNT
from tests.access.people import INVITE, PASSWORD, audit, invite, members, new_email
from tests.support.servers import eventually


def test_an_invitation_works_once_and_only_when_its_form_is_sent(project, new_person):
    ada = new_person()
    replaced, url = invite(project, ada.email, "ADMIN"), invite(project, f" {ada.email.upper()} ", "TRIAGER")
    assert ada.http.get(url).status_code == 200
    assert ada.accept(replaced).status_code == 404
    assert "12 to 256 characters" in ada.accept(url, "short").text
    assert ada.http.post(url, data={"password": PASSWORD}, headers={"Origin": "https://example.org"}).status_code == 403
    assert members(project) == {}

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(lambda person: person.accept(url).status_code, [ada, other := new_person()]))
    assert sorted(statuses) == [303, 404]
    assert members(project) == {ada.email: "TRIAGER"}
    assert (ada.scopes() or other.scopes()) == ["TRIAGE"]
    [(stored,)] = project.server.sql("SELECT password_hash FROM people WHERE email = %s", [ada.email])
    assert stored.startswith("$argon2id$")


@pytest.mark.parametrize("ending", ["expiry", "withdrawal", "revocation"])
def test_an_invitation_can_end(project, new_person, ending):
    url = invite(project, (ada := new_person()).email)
    if ending == "expiry":
        project.server.sql("UPDATE account_links SET expires_at = now() WHERE email = %s", [ada.email])
    elif ending == "withdrawal":
        assert project.http.delete(f"/api/members/{ada.email}").status_code == 204
    else:
        project.http.delete(f"/api/keys/{project.key_ids['admin']}")
    assert ada.accept(url).status_code == 404


def test_an_invitation_does_not_open_an_existing_account(project, new_project, new_person):
    ada, other = new_person().join(project), new_project(project.server)
    url, sender = invite(other, ada.email, "VIEWER"), new_person().join(other)

    assert sender.accept(url, "the sender's own choice").status_code == 401
    assert sender.http.post(url.replace("/invitation", "/reset"), data={"password": PASSWORD}).status_code == 404
    assert sender.scopes(project) is None
    assert ada.email not in members(other)
    assert other.http.post(f"/api/people/{ada.email}/reset").status_code == 403

    assert ada.accept(url, "").headers["location"] == f"/p/{other.name}/"
    assert (ada.scopes(project), ada.scopes(other)) == (["ADMIN"], ["READ"])
    switcher = ada.http.get(f"/p/{other.name}/members").text
    assert all(f'href="/p/{each.name}/"' in switcher for each in (project, other))


def test_attempts_are_limited_and_a_reset_ends_sessions(project, new_person):
    ada = new_person().join(project)
    guesser, nobody = new_person(ada.email), new_person()
    assert guesser.sign_in(PASSWORD).status_code == 303
    wrong = [guesser.sign_in(f"guess {number}") for number in range(MAX_ATTEMPTS_ON_ACCOUNT)]
    assert {response.status_code for response in wrong} == {401}
    assert nobody.sign_in().text.replace(nobody.email, ada.email) == wrong[0].text
    assert guesser.sign_in(PASSWORD).status_code == 429
    assert [action for _, action, _ in audit(project)].count("sign_in_failed") == MAX_ATTEMPTS_ON_ACCOUNT

    url = project.server.command("user", "reset", ada.email).stdout.strip()
    assert ada.accept("/reset" + url.partition("/reset")[2], "crème brûlée forever").status_code == 303
    eventually(lambda: guesser.scopes() is None)
    assert guesser.sign_in(PASSWORD).status_code == 401
    assert guesser.sign_in("cre\u0300me bru\u0302le\u0301e forever").status_code == 303


def test_changing_a_password_and_signing_out(project, new_person):
    ada = new_person().join(project)
    phone = new_person(ada.email)
    phone.sign_in()

    def change(current):
        form = {"current": current, "password": "another long password"}
        return ada.http.post("/login/account", data=form, follow_redirects=True).text

    assert "current password is wrong" in change("not the password")
    assert phone.scopes()
    assert "password is changed" in change(PASSWORD)
    assert (ada.scopes(), phone.scopes()) == (["ADMIN"], None)

    phone.sign_in("another long password")
    cookies = dict(ada.http.cookies)
    ada.http.post("/logout")
    ada.http.cookies = cookies
    assert (ada.scopes(), phone.scopes()) == (None, ["ADMIN"])


def test_the_commands(project, new_person):
    ada, run = new_person(), project.server.command
    printed = run("user", "invite", ada.email, "--role", "admin", "--project", project.name).stdout
    assert printed.startswith("http://")
    assert len(printed.split()) == 1
    assert ada.accept("/invitation" + printed.strip().partition("/invitation")[2]).status_code == 303
    assert f"{project.name}: admin" in run("user", "list").stdout

    assert "last admin" in run("user", "remove", ada.email, check=False).stderr
    run("user", "remove", ada.email, "--force")
    assert ada.email not in run("user", "list").stdout
    assert ada.sign_in().status_code == 401


def test_only_the_instance_scope_reaches_beyond_a_project(project, new_project):
    other = new_project(project.server)
    requests = [
        ("/api/keys", {"name": "x", "scopes": ["instance"]}),
        ("/api/keys", {"name": "x", "scopes": ["read"], "project": other.name}),
        ("/api/invitations", {"email": new_email(), "role": "admin", "project": other.name}),
    ]
    for path, body in requests:
        assert project.http.post(path, json=body).status_code == 403
        assert project.http.post(path, json=body, headers=project.auth("instance")).status_code == 200
    assert project.http.delete(f"/api/keys/{project.key_ids['instance']}").status_code == 403
    assert [action for _, action, _ in audit(other)][-2:] == ["create_key", "invite_member"]
    assert (
        project.http.post("/graphql", json={"query": INVITE, "variables": {"email": "x", "role": "ADMIN"}}).json()[
            "errors"
        ][0]["extensions"]["field"]
        == "email"
    )
