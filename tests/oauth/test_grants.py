"""Consent, codes, tokens and revocation, through a hand-written client."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from domain.access.grants import MAX_GRANTS_PER_KEY
from resolvers.access.grants import prune_grants
from tests.oauth.flows import CALLBACK, App, Owner, expire, grants, let_time_pass, query_of, revoke
from tests.support.servers import eventually


def test_a_grant_acts_as_a_key_of_the_chosen_project_and_scopes(project, app, owner):
    project.graphql("mutation ($id: ID!) { updateKey(id: $id, rateLimit: 5000) { id } }", id=project.key_ids["admin"])
    callback = owner.approve(app.authorization_url(scope="submit triage offline_access"))
    assert callback.startswith(f"{CALLBACK}&")
    answer = query_of(callback)
    assert (answer["state"], answer["iss"]) == (" a,b&c", app.url)
    tokens = app.redeem(answer["code"])
    assert (tokens["scope"], tokens["expires_in"]) == ("submit read triage", 3600)

    app.call(tokens, "submit_feedback", category="observation", description="through OAuth")
    [report], [grant] = project.get()["items"], grants(project)
    assert grant == {
        "id": report["key_id"],
        "name": "Chat (OAuth, by admin)",
        "scopes": ["SUBMIT", "TRIAGE"],
        "rateLimit": 5000,
        "grantedBy": project.key_ids["admin"],
        "oauthGrant": {"resource": "/mcp", "redirectUri": CALLBACK},
    }
    refused = app.call(tokens, "delete_feedback", id=report["id"])
    assert refused.status_code == 403
    assert 'error="insufficient_scope"' in refused.headers["WWW-Authenticate"]
    assert 'scope="submit read triage admin"' in refused.headers["WWW-Authenticate"]
    assert project.get()["total"] == 1

    tables = "SELECT t::text FROM oauth_tokens t UNION ALL SELECT t::text FROM api_keys t"
    stored = json.dumps(project.server.sql(tables))
    for secret in (answer["code"], tokens["access_token"], tokens["refresh_token"]):
        assert not any(part in stored for part in (secret[4:30], secret[-26:], secret[4:30].encode().hex()))


def test_an_owner_grants_no_more_than_their_key_has(project, app, new_project):
    reader, url = Owner(project.keys["read"]), app.authorization_url(scope="admin read")
    assert 'value="ADMIN"' not in reader.open(url).text
    for scopes, status in [(["admin"], 403), (["read", "triage"], 403), (["query"], 400), (["all"], 400), ([], 400)]:
        assert reader.answer(url, scopes).status_code == status
    assert reader.answer(url, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403

    other = new_project(project.server)
    elsewhere = reader.open(url).url.copy_set_param("project", other.name)
    refused = reader.http.post(elsewhere, data={"answer": "allow", "scope": "read"})
    assert refused.headers["location"].startswith("/login?")

    denied = query_of(reader.answer(url, answer="deny").headers["location"])
    assert denied == {"from": "test", "error": "access_denied", "iss": app.url, "state": " a,b&c"}
    assert grants(project) == grants(other) == []
    assert app.connect(reader, scope="admin read")["scope"] == "read"


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"redirect_uri": "https://other.example/callback?from=test"}, "invalid_request"),
        ({"redirect_uri": f"{CALLBACK}&more"}, "invalid_request"),
        ({"redirect_uri": "https://app.example:8443/callback?from=test"}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": "https://other.example"}, "invalid_target"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"state": "s" * 4001}, "invalid_request"),
        ({"client_id": "unknown\x00é"}, "invalid_client"),
    ],
)
def test_a_bad_authorization_request_is_redirected_nowhere(app, changes, error):
    response = app.http.get(app.authorization_url(**changes))
    assert (response.status_code, response.json()["error"]) == (400, error)


def test_the_consent_page_checks_the_request_again(project, app, owner):
    page = owner.open(app.authorization_url()).url
    for name, value in [("redirect_uri", "https://other.example/"), ("resource", "/graphql"), ("client_id", "x")]:
        for answer in ("allow", "deny"):
            response = owner.http.post(page.copy_set_param(name, value), data={"answer": answer, "scope": "read"})
            assert response.status_code == 400
    assert grants(project) == []


def test_a_wrong_redirect_verifier_audience_or_client_gets_no_token(app, owner, http):
    code = app.code(owner)
    for changes, error in [
        ({"redirect_uri": "https://other.example/"}, "invalid_request"),
        ({"code_verifier": "w" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": f"{app.url}/mcp/reputation"}, "invalid_target"),
        ({"client_id": App(app.url, http, client_name="Other").id}, "invalid_grant"),
    ]:
        assert app.redeem(code, **changes)["error"] == error
    assert not app.works({"access_token": code})
    assert app.works(app.redeem(code, resource=f"{app.url.upper()}/mcp/"))


def test_a_client_may_leave_out_its_only_redirect_and_the_resource(app, owner):
    assert app.works(app.redeem(app.code(owner, redirect_uri=None, resource=None), redirect_uri=None))


def test_a_token_request_need_not_repeat_the_redirect(app, owner):
    assert app.works(app.redeem(app.code(owner), redirect_uri=None))
    assert app.works(app.redeem(app.code(owner, redirect_uri=None)))


@pytest.mark.parametrize(
    ("suffix", "scope", "endpoint"),
    [("", None, "/mcp"), ("/", "query", "/mcp/reputation"), ("/mcp?a=1", None, "/mcp"), ("?a=1", "read query", "/mcp")],
)
def test_the_resource_may_be_the_origin_or_have_a_query(project, app, owner, suffix, scope, endpoint):
    resource = app.url + suffix
    tokens = app.redeem(app.code(owner, resource=resource, scope=scope), resource=resource)
    assert app.works(app.refresh(tokens, resource=resource)) == (endpoint == "/mcp")
    assert grants(project)[0]["oauthGrant"]["resource"] == endpoint


def test_a_refresh_gives_the_granted_scopes_among_those_that_it_asks_for(app, owner):
    asked = "submit read triage offline_access"
    tokens = app.connect(owner, ["submit", "read"], scope=asked)
    assert app.refresh(tokens, scope="admin")["error"] == "invalid_scope"
    for scope, given in [("submit admin", "submit"), (asked, "submit read"), ("offline_access", "submit read")]:
        tokens = app.refresh(tokens, scope=scope)
        assert tokens["scope"] == given
        assert app.call(tokens, "list_feedback").status_code == (200 if "read" in given else 403)
        assert app.call(tokens, "update_issue").status_code == 403


def test_a_token_works_only_at_its_own_endpoint(app, owner):
    tokens, reputation = app.connect(owner, ["admin"]), app.connect(owner, resource=f"{app.url}/mcp/reputation")
    ask = {"tool": "getReputationSummary", "path": "/mcp/reputation", "agentId": 1}
    assert reputation["scope"] == "query"
    assert (app.call(reputation, **ask).status_code, app.call(tokens, **ask).status_code) == (200, 401)
    assert (app.works(tokens), app.works(reputation)) == (True, False)
    assert app.http.post(f"{app.url}/login", data={"key": tokens["access_token"]}).status_code == 401
    assert not app.works({"access_token": tokens["refresh_token"]})
    assert app.refresh({"refresh_token": tokens["access_token"]})["error"] == "invalid_grant"


def test_a_code_works_once_and_its_reuse_revokes_the_grant(project, app, owner):
    code = app.code(owner)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(app.redeem, [code] * 4))
    [tokens] = [answer for answer in answers if answer.get("error") != "invalid_grant"]
    assert not app.works(tokens)
    assert (app.refresh(tokens)["error"], grants(project)) == ("invalid_grant", [])


def test_refresh_tokens_rotate_and_reusing_any_after_two_minutes_revokes_the_grant(project, app, owner):
    first = app.connect(owner)
    latest = app.refresh(app.refresh(first))
    let_time_pass(project, "90 seconds")
    assert app.works(app.refresh(first))
    # That repeat has not extended the two minutes.
    let_time_pass(project, "40 seconds")
    assert app.refresh(first)["error"] == "invalid_grant"
    assert (app.works(latest), app.refresh(latest)["error"]) == (False, "invalid_grant")


@pytest.mark.parametrize("kept", [0, -1])
def test_a_client_may_keep_any_answer_to_parallel_refreshes(project, app, owner, kept):
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(app.refresh, [app.connect(owner)] * 16))
    assert all(map(app.works, answers))
    # A call that began later refreshes again, while the earlier answers are still arriving.
    app.refresh(answers[1])
    let_time_pass(project, "1 hour")
    latest = app.refresh(answers[kept])
    assert app.works(latest)

    # The other answers are now spent, so whoever holds one cannot keep a branch of the grant.
    let_time_pass(project, "3 minutes")
    assert (app.refresh(answers[2])["error"], app.works(latest)) == ("invalid_grant", False)


def test_repeated_refreshes_store_a_bounded_number_of_tokens(project, app, owner):
    first = app.connect(owner)
    assert app.works([app.refresh(first) for _ in range(105)][-1])
    counts = "SELECT kind, count(*) FROM oauth_tokens WHERE project_id = %s GROUP BY kind"
    assert dict(project.server.sql(counts, [project.id])) == {"code": 1, "series": 1, "access": 100, "refresh": 101}


def test_a_refresh_does_not_renew_the_rate_limit(project, app, owner):
    tokens = app.connect(owner)
    project.graphql("mutation ($id: ID!) { updateKey(id: $id, rateLimit: 1) { id } }", id=grants(project)[0]["id"])
    assert app.works(tokens)
    assert app.call(app.refresh(tokens)).json()["result"]["content"][0]["text"].startswith("RATE_LIMITED")


def test_a_grant_is_revoked_by_its_client_by_an_admin_or_with_its_key(project, app):
    owner = Owner(project.keys["triage"])
    by_client, by_command, with_key = (app.connect(owner) for _ in range(3))
    pending, others = app.code(owner), app.connect(Owner(project.keys["read"]))
    assert all(map(app.works, (by_client, by_command, with_key)))

    assert app.post("revoke", token=by_client["refresh_token"]).status_code == 200
    assert not app.works(by_client)
    grant = grants(project)[0]["id"]
    assert grant in project.server.command("key", "list", "--project", project.name).stdout
    project.server.command("key", "revoke", grant)
    eventually(lambda: not app.works(by_command))
    assert app.works(with_key)

    revoke(project, project.key_ids["triage"])
    assert not app.works(with_key)
    answers = [*map(app.refresh, (by_client, by_command, with_key)), app.redeem(pending)]
    assert {answer["error"] for answer in answers} == {"invalid_grant"}
    assert app.works(others)
    assert [grant["grantedBy"] for grant in grants(project)] == [project.key_ids["read"]]


def test_what_has_expired_is_refused_and_pruned(project, app, owner):
    def prune():
        project.run(lambda ctx: prune_grants(ctx.services, project.id))
        return project.server.sql("SELECT kind FROM oauth_tokens WHERE project_id = %s ORDER BY kind", [project.id])

    tokens, code = app.connect(owner), app.code(owner)
    expire(project, "code", "access")
    assert (app.redeem(code)["error"], app.works(tokens)) == ("invalid_grant", False)
    assert (prune(), len(grants(project))) == ([("refresh",), ("series",)], 1)
    expire(project, "refresh", "series")
    assert app.refresh(tokens)["error"] == "invalid_grant"
    assert (prune(), grants(project)) == ([], [])
    assert len(project.graphql("{ keys { id } }")["keys"]) == len(project.keys)


def test_a_key_makes_a_bounded_number_of_grants(project, app, owner):
    page = owner.open(app.authorization_url()).url
    answers = [owner.http.post(page, data={"answer": "allow", "scope": "read"}) for _ in range(MAX_GRANTS_PER_KEY + 1)]
    assert [answer.status_code for answer in answers] == [303] * MAX_GRANTS_PER_KEY + [400]
    assert "Revoke some first" in answers[-1].text
