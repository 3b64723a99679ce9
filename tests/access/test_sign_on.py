"""Single sign-on, against a real OpenID provider on loopback."""

import socket
import subprocess
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest

from tests.access.people import invite, members, new_email
from tests.support import programs
from tests.support.projects import Project
from tests.support.servers import Server, eventually, free_port


@pytest.fixture(scope="module")
def issuer():
    port = free_port()
    command = [programs.oidc_provider(), "--port", str(port), "--require-nonce", "true"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as provider:
        try:
            eventually(lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            provider.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def server(issuer, new_database, migrated, tmp_path_factory):
    settings = {"oidc_issuer": issuer, "oidc_client_id": "backchannel", "oidc_client_secret": "secret"}
    started = Server(
        tmp_path_factory.mktemp("sso"),
        database_url=new_database(migrated),
        oidc_allowed_domains="@Acme.test",
        **settings,
    )
    yield started.start()
    started.stop()


@pytest.fixture(scope="module")
def default(server):
    yield (project := Project(server, "default"))
    project.http.close()


@pytest.fixture
def sign_on(issuer):
    """Go through the provider's pages. `asking` changes the request on its way there, and `answer` on its way back."""

    def go(person, subject=None, verified=True, asking=(), answer=(), begin="/login/sso", email=None, **claims):
        subject = subject or person.email
        claims |= {"email": email or person.email, "email_verified": verified}
        httpx2.put(f"{issuer}/users/{subject}", json=claims, verify=False).raise_for_status()
        asked = httpx2.URL(person.http.get(begin).headers["location"]).copy_merge_params(dict(asking))
        back = httpx2.post(asked, data={"sub": subject}, verify=False).headers["location"]
        return person.http.get(httpx2.URL(back).copy_merge_params(dict(answer)))

    return go


def test_an_invited_person_signs_on_and_stays_the_same_person(project, new_person, sign_on):
    ada = new_person()
    asked = parse_qs(urlsplit(ada.http.get("/login/sso").headers["location"]).query)
    assert asked["code_challenge_method"] == ["S256"]
    assert "no invitation" in sign_on(ada).text

    url = invite(project, ada.email, "TRIAGER")
    assert sign_on(ada, email=ada.email.upper(), begin="/login/sso?next=/issues").headers["location"] == "/issues"
    assert ada.scopes(project) == ["TRIAGE"]
    assert new_person().accept(url).status_code == 404

    renamed, namesake = new_person(), new_person(ada.email)
    assert sign_on(renamed, subject=ada.email).status_code == 303
    assert renamed.graphql("{ viewer { email } }") == {"viewer": {"email": ada.email}}
    assert sign_on(namesake, subject="someone-else").status_code == 403
    assert namesake.sign_in("").status_code == 401


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ({"answer": {"state": "another"}}, 401, "not begun in this browser"),
        ({"asking": {"nonce": "another"}}, 401, "nonce"),
        ({"aud": ["another-app"]}, 401, "aud"),
        ({"iss": "https://another.example"}, 401, "iss"),
        ({"answer": {"code": "another"}}, 401, "invalid_grant"),
        ({"verified": False}, 403, "not verified"),
        ({"verified": "false"}, 403, "not verified"),
    ],
)
def test_a_faulty_answer_signs_nobody_in(project, new_person, sign_on, fault, status, cause):
    ada = new_person(new_email(domain="acme.test"))
    invite(project, ada.email)
    response = sign_on(ada, **fault)
    assert (response.status_code, cause in response.text) == (status, True), response.text
    assert (ada.scopes(), members(project)) == (None, {})


def test_an_allowed_domain_joins_as_a_viewer_until_removed(default, project, new_person, sign_on):
    ada, lookalike = new_person(new_email(domain="acme.test")), new_person(new_email(domain="notacme.test"))
    assert (sign_on(ada).status_code, sign_on(lookalike).status_code) == (303, 403)
    assert (ada.scopes(default), ada.scopes(project)) == (["READ"], None)

    default.http.delete(f"/api/members/{ada.email}")
    assert sign_on(ada).status_code == 403
    default.http.delete(f"/api/people/{ada.email}", headers=default.auth("instance"))
    assert sign_on(ada).status_code == 403
    assert sign_on(ada, email=new_email(domain="acme.test")).status_code == 403
    invite(default, ada.email, "VIEWER")
    assert sign_on(ada).status_code == 303


def test_an_account_with_a_password_uses_sign_on_only_once_connected(project, new_person, sign_on):
    ada = new_person().join(project)
    elsewhere = new_person(ada.email)
    assert "connect the two" in sign_on(elsewhere, begin="/login/sso?connect=yes").text
    assert sign_on(ada, verified=False, begin="/login/sso?connect=yes").status_code == 303
    assert sign_on(elsewhere).status_code == 303
    assert elsewhere.scopes() == ["ADMIN"]
