"""Every operation of every interface is tried with every key and OAuth token that should be denied."""

import re
from contextlib import closing
from functools import partial

import httpx2
import pytest

from dashboard.routes import PAGES
from domain.access.keys import Scope, with_implied_scopes
from domain.access.people import Role
from resolvers.operation import OPERATIONS, Effect
from rest.routes import ENDPOINTS
from tests.access.people import Person
from tests.graphql_api.clients import MODERN, PROTOCOLS, open_socket
from tests.guarantees.operations import GRAPHQL, INTERFACES, MCP, REST, over_graphql, over_mcp, populate, with_ids
from tests.oauth.flows import App, Owner
from tests.support.mcp import connect

REFUSALS = ("UNAUTHENTICATED", "FORBIDDEN")


@pytest.fixture
def owner(project):
    return populate(project)


@pytest.fixture
def answer(server):
    """`answer(send, key, operation)`: the text of the response."""
    with httpx2.Client(base_url=server.url, timeout=60, verify=False) as client:

        def ask(send, key, operation):
            client.headers = {"Authorization": f"Bearer {key}"} if key else {}
            return send(client, operation)

        yield ask


def dump_rows(project):
    tables = ["mcp_feedback", "issues", "issue_activity", "merge_suggestions", "calls", "messages", "api_keys"]
    return [
        project.server.sql(f"SELECT t::text FROM {table} t WHERE project_id = %s ORDER BY 1", [project.id])
        for table in (*tables, "events", "credit_ledger", "account_links")
    ]


def assert_no_leak(owner, operation, text, code=""):
    assert code in text, (operation, text)
    assert not any(value in text for value in owner.private_values), (operation, text)


@pytest.mark.parametrize("interface", INTERFACES)
def test_a_missing_revoked_weaker_or_foreign_key_gets_nothing(owner, new_project, answer, interface):
    other_project = new_project(owner.server)
    revoked = owner.graphql('mutation { createKey(name: "x", scopes: [ADMIN]) { secret key { id } } }')["createKey"]
    assert owner.http.get("/api/feedback", headers={"Authorization": f"Bearer {revoked['secret']}"}).is_success
    owner.graphql("mutation ($id: ID!) { revokeKey(id: $id) }", id=revoked["key"]["id"])
    send, operations = INTERFACES[interface]
    operations = [(set(scopes.split()), with_ids(operation, owner)) for scopes, operation in operations]
    before = dump_rows(owner)

    for scopes, operation in operations:
        refused = [(key, "UNAUTHENTICATED") for key in (None, "no-such-key", revoked["secret"])]
        refused += [(owner.keys[scope], "FORBIDDEN") for scope in Scope if not with_implied_scopes([scope]) & scopes]
        for key, code in [*refused, (other_project.keys["admin"], "")]:
            assert_no_leak(owner, operation, answer(send, key, operation), code)
    assert dump_rows(owner) == before

    for scopes, operation in operations:
        for scope in scopes:
            text = answer(send, owner.keys[scope], operation)
            assert not any(code in text for code in (*REFUSALS, "INTERNAL")), (operation, text)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_weaker_key_gets_nothing_over_a_websocket(owner, protocol):
    before = dump_rows(owner)
    for scope in Scope:
        with open_socket(owner.server, protocol) as socket:
            socket.init(owner.auth(scope))
            for number, (scopes, operation) in enumerate(GRAPHQL):
                if with_implied_scopes([scope]).isdisjoint(scopes.split()):
                    socket.start(str(number), with_ids(operation, owner))
                    while (message := socket.receive())["id"] != str(number):
                        assert message["type"] == "complete"
                    assert_no_leak(owner, operation, str(message), "FORBIDDEN")
    assert dump_rows(owner) == before


def test_an_oauth_token_gets_nothing_outside_its_endpoint_project_and_scopes(owner, new_project, answer):
    app = App(owner.server.url, owner.http)
    consent, other_consent = (Owner(project.keys["admin"]) for project in (owner, new_project(owner.server)))
    offered = {"/mcp": ["submit", "read", "triage", "admin"], "/mcp/reputation": ["query"]}

    def grant(consent, path, scope):
        return app.connect(consent, [scope], resource=app.url + path)

    grants = {(path, scope): grant(consent, path, scope) for path, scopes in offered.items() for scope in scopes}
    tokens = {granted: each["access_token"] for granted, each in grants.items()}
    foreign = {path: grant(other_consent, path, scopes[-1])["access_token"] for path, scopes in offered.items()}
    revoked = grant(consent, "/mcp", "admin")
    assert app.works(revoked)
    assert app.post("revoke", token=revoked["refresh_token"]).is_success
    void = [revoked["access_token"], grants["/mcp", "admin"]["refresh_token"]]
    before = dump_rows(owner)

    allowed = []
    for send, operations in INTERFACES.values():
        for scopes, operation in operations:
            operation = with_ids(operation, owner)
            endpoint = operation[0] if send is over_mcp else None
            refused = [(token, "UNAUTHENTICATED") for token in void]
            refused += [(token, "" if path == endpoint else "UNAUTHENTICATED") for path, token in foreign.items()]
            for (path, scope), token in tokens.items():
                if path != endpoint:
                    refused.append((token, "UNAUTHENTICATED"))
                elif with_implied_scopes([Scope(scope)]).isdisjoint(scopes.split()):
                    refused.append((token, "FORBIDDEN"))
                else:
                    allowed.append((token, operation))
            for token, code in refused:
                assert_no_leak(owner, operation, answer(send, token, operation), code)
    with open_socket(owner.server, MODERN) as socket:
        socket.send("connection_init", payload={"Authorization": f"Bearer {tokens['/mcp', 'admin']}"})
        assert socket.close_code() == 4403
    assert dump_rows(owner) == before

    assert len({operation[1] for _, operation in allowed}) == len(MCP)
    for token, operation in allowed:
        text = answer(over_mcp, token, operation)
        assert not any(code in text for code in (*REFUSALS, "INTERNAL")), (operation, text)


@pytest.mark.parametrize("role", Role)
def test_a_person_gets_what_their_role_allows_and_no_more(owner, new_project, answer, role):
    """In the browser, through an app that they have connected, and with a key that they have made."""
    person, stranger = Person(owner.server).join(owner, role.name), Person(owner.server).join(new_project(owner.server))
    held, app = with_implied_scopes([role.scope]), App(owner.server.url, owner.http)
    token = app.connect(Owner(None, person.http), [role.scope])["access_token"]
    assert Owner(None, person.http).answer(app.authorization_url(), ["admin"]).status_code == (
        303 if role is Role.ADMIN else 403
    )
    made = person.ask('mutation { createKey(name: "x", scopes: [ADMIN]) { secret } }')["data"]
    assert bool(made) == (role is Role.ADMIN)
    stranger.http.params = {"project": owner.name}
    before, allowed = dump_rows(owner), []

    with closing(person.http), closing(stranger.http):
        for send, operations in INTERFACES.values():
            for scopes, operation in operations:
                operation, is_allowed = with_ids(operation, owner), not held.isdisjoint(scopes.split())
                assert_no_leak(owner, operation, send(stranger.http, operation), "UNAUTHENTICATED")
                if send is over_graphql:
                    ask = partial(send, person.http)
                else:
                    assert_no_leak(owner, operation, send(person.http, operation), "UNAUTHENTICATED")
                    key = token if operation[0] == "/mcp" else made and made["createKey"]["secret"]
                    ask = key and partial(answer, send, key)
                if ask and is_allowed:
                    allowed.append(partial(ask, operation))
                elif ask:
                    assert_no_leak(owner, operation, ask(operation), "FORBIDDEN")
        assert dump_rows(owner) == before

        for page in PAGES:
            if "{" not in page.path:
                status = person.http.get(page.path).status_code
                assert (status == 403) == held.isdisjoint(page.section.scopes), page.path
                assert stranger.http.get(f"/p/{owner.name}{page.path}").headers["location"].startswith("/login")
        for ask in allowed:
            text = ask()
            assert not any(code in text for code in (*REFUSALS, "INTERNAL")), (ask, text)


def test_the_lists_of_operations_leave_out_none(project):
    roots = "query: queryType { fields { name } } mutation: mutationType { fields { name } }"
    served = project.graphql(f"{{ __schema {{ {roots} subscription: subscriptionType {{ fields {{ name }} }} }} }}")[
        "__schema"
    ]
    tried = {(query.split()[0], query.split()[2].partition("(")[0]) for _, query in GRAPHQL}
    needs_no_key = {("mutation", "submitMessage")}
    assert {(kind, field["name"]) for kind, root in served.items() for field in root["fields"]} == tried | needs_no_key

    paths = project.http.get("/openapi.json").json()["paths"]
    tried = {
        (method.lower(), re.sub(r"\$[\w@.]+|(?<=/)\d+", "*", path.partition("?")[0])) for _, (method, path, _) in REST
    }
    served = {(method, re.sub(r"{\w+}", "*", path)) for path, methods in paths.items() for method in methods}
    assert served == tried | {("post", "/api/visitors/*")}

    for endpoint in ("/mcp", "/mcp/reputation"):
        with connect(project.server.url + endpoint, project.keys["admin"]) as agent:
            assert set(agent.tools()) == {name for _, (path, name, _) in MCP if path == endpoint}


def test_every_operation_has_a_rest_route():
    assert set(OPERATIONS.values()) <= {endpoint.operation for endpoint in ENDPOINTS}


def test_no_change_is_allowed_to_a_key_that_only_reads():
    """The other tests take each scope from its declaration, so they would pass with a wrong one."""
    changes = [each for each in OPERATIONS.values() if each.effect is not Effect.READS]
    assert {scope for each in changes for scope in each.scopes} == {Scope.TRIAGE, Scope.ADMIN, Scope.INSTANCE}
    assert [
        each.name for each in ENDPOINTS if each.operation and (each.method == "GET") == (each.operation in changes)
    ] == []
