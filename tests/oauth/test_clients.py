"""Discovery, dynamic registration and client ID metadata documents."""

import json
import socket
from contextlib import suppress
from functools import partial

import httpx2
import pytest

from domain.access.grants import AuthorizationRequest
from domain.common.errors import InvalidInput, RateLimited
from providers.public_http import PublicHttp
from resolvers.access import oauth_clients
from resolvers.access.authentication import authenticate
from resolvers.access.grants import approve_request
from resolvers.context import Origin
from tests.oauth.flows import CALLBACK, CHALLENGE, App, Owner, grants, query_of
from tests.support.proxies import https_proxy

DOCUMENT_URL = "https://app.example/client.json"
DOCUMENT = {"client_id": DOCUMENT_URL, "client_name": "Documented", "redirect_uris": [CALLBACK]}


def test_a_challenge_leads_to_the_metadata(server, http):
    resource_metadata = f"{server.url}/.well-known/oauth-protected-resource/mcp"
    challenge = f'resource_metadata="{resource_metadata}", scope="submit read triage"'
    assert http.post(f"{server.url}/mcp/").headers["WWW-Authenticate"] == f"Bearer {challenge}"
    wrong = http.post(f"{server.url}/mcp", headers={"Authorization": "Bearer wrong"})
    assert wrong.headers["WWW-Authenticate"] == f'Bearer error="invalid_token", {challenge}'

    resource = http.get(resource_metadata).json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{server.url}/mcp", [server.url])
    metadata = http.get(f"{server.url}/.well-known/oauth-authorization-server").json()
    assert (metadata["issuer"], metadata["code_challenge_methods_supported"]) == (server.url, ["S256"])
    assert metadata["client_id_metadata_document_supported"] is True


def test_the_issuer_is_the_https_public_url_whatever_a_proxy_passes_on(start_server, http):
    url = start_server(public_url="https://Example.com:443/feedback/").url
    for path in ("/.well-known/oauth-protected-resource/feedback/mcp", "/.well-known/oauth-protected-resource/mcp"):
        assert http.get(url + path).json()["resource"] == "https://example.com/feedback/mcp"


def test_otherwise_it_is_the_address_in_use_if_that_is_https_or_loopback(start_server, http):
    url = start_server(allowed_hosts="feedback.example").url
    by_name = http.post(f"{url}/mcp", headers={"Host": "localhost:9"})
    assert 'resource_metadata="http://localhost:9/.well-known/' in by_name.headers["WWW-Authenticate"]
    plain = {"Host": "feedback.example"}
    assert http.post(f"{url}/mcp", headers=plain).headers["WWW-Authenticate"] == "Bearer"
    assert "OAuth needs HTTPS" in http.post(f"{url}/oauth/register", headers=plain).json()["error"]
    forwarded = http.post(f"{url}/mcp", headers=plain | {"X-Forwarded-Proto": "https"})
    assert 'resource_metadata="https://feedback.example/.well-known/' in forwarded.headers["WWW-Authenticate"]


@pytest.mark.parametrize(
    "uris",
    [
        ["http://app.example/callback"],
        ["javascript:alert(1)", " JavaScript://x/%0aalert(1)", "data:text/html,x", "file:///x", "blob:https://a/b"],
        ["editor://callback#fragment", "editor://user@callback"],
        ["https://app.example/#fragment"],
        ["https://trusted.example@app.example/"],
        [f"https://app.example/{'x' * 2000}"],
        [f"https://app.example/{number}" for number in range(21)],
        None,
    ],
    ids=["http", "script", "app", "fragment", "credentials", "long", "many", "none"],
)
def test_registration_refuses_unsafe_or_unbounded_redirects(app, uris):
    response = app.register(redirect_uris=uris)
    assert (response.status_code, response.json()["error"]) == (400, "invalid_redirect_uri")


def test_registration_keeps_what_is_usable(project, app, http, owner):
    assert app.register(contacts=["x" * 20_000]).status_code == 413
    uris = ["http://app.example/callback", "http://localhost/callback"]
    native = App(app.url, http, client_name="<b>\u202e\x00" + "x" * 200, redirect_uris=uris)
    assert native.registration["redirect_uris"] == uris[1:]
    # A native client listens on whichever port is free.
    redirect = {"redirect_uri": "http://localhost:5123/callback"}
    page = owner.open(native.authorization_url(**redirect)).text
    assert "&lt;b&gt;" in page
    assert "That is this computer" in page
    assert native.works(native.redeem(native.code(owner, **redirect), **redirect))
    assert grants(project)[0]["name"] == f"<b>\ufffd{'x' * 76} (OAuth, by admin)"


@pytest.mark.parametrize("uri", ["editor://vendor.extension/oauth/callback", "com.example.app:/callback"])
def test_an_app_may_have_a_scheme_of_its_own(server, http, owner, uri):
    app = App(server.url, http, redirect_uris=[uri])
    url = app.authorization_url(redirect_uri=uri)
    assert f"on this device opens <strong>{uri}</strong>" in owner.open(url).text
    callback = owner.approve(url)
    assert callback.startswith(f"{uri}?code=")
    assert app.works(app.redeem(query_of(callback)["code"], redirect_uri=uri))
    assert http.get(app.authorization_url(redirect_uri=f"{uri}/other")).status_code == 400


@pytest.mark.parametrize("method", ["client_secret_post", "client_secret_basic", None])
def test_a_confidential_client_needs_its_secret_in_the_form_or_as_basic(server, http, owner, method):
    app = App(server.url, http, token_endpoint_auth_method=method)
    code, secret = app.code(owner), app.registration["client_secret"]
    for wrong in ({}, {"client_secret": "wrong"}, {"auth": (app.id, "wrong")}, {"auth": (app.id, "")}):
        assert app.redeem(code, **wrong)["error"] == "invalid_client"
    tokens = app.redeem(code, client_id=None, auth=(app.id, secret))
    assert app.works(app.refresh(tokens, client_secret=secret))


def test_a_metadata_document_is_fetched_once_and_through_https_proxy(start_server, new_project, http, monkeypatch):
    with https_proxy("app.example", json.dumps(DOCUMENT).encode()) as proxy:
        # With no attempts, the resolver sends no query, as on a machine that cannot look up outside names.
        variables = {"https_proxy": proxy.url, "no_proxy": "", "SSL_CERT_FILE": proxy.certificate}
        with monkeypatch.context() as patch:
            for name, value in (variables | {"RES_OPTIONS": "attempts:0"}).items():
                patch.setenv(name, str(value))
            server = start_server()
        app = App(server.url, http, DOCUMENT_URL)
        assert app.works(app.connect(Owner(new_project(server).keys["admin"])))
        assert proxy.asked == ["app.example:443"]

        private = App(server.url, http, f"https://localhost:{proxy.server_address[1]}/client.json")
        assert "not a public address" in http.get(private.authorization_url()).json()["error_description"]
        assert len(proxy.asked) == 1
        uncertified = App(server.url, http, "https://other.example/client.json")
        assert "could not be fetched" in http.get(uncertified.authorization_url()).json()["error_description"]


def test_no_document_is_fetched_from_a_private_address(server, http):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for host in ("127.0.0.1", "localhost"):
            app = App(server.url, http, f"https://{host}:{listener.getsockname()[1]}/client.json")
            assert "not a public address" in http.get(app.authorization_url()).json()["error_description"]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.fixture
def publish(monkeypatch):
    """`publish(response)` answers this process's fetches, behind the real guard. Nothing is connected to."""

    async def resolve(host):
        return ["93.184.216.34"]

    def answer_with(status=200, body=DOCUMENT, **headers):
        def respond(request):
            return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(json.dumps(body).encode()))

        guarded = partial(PublicHttp, resolve=resolve, transport=httpx2.MockTransport(respond))
        monkeypatch.setattr(oauth_clients, "PublicHttp", guarded)

    return answer_with


def approve(project, client_id=DOCUMENT_URL):
    async def as_reader(ctx):
        request = AuthorizationRequest(client_id=client_id, redirect_uri=CALLBACK, code_challenge=CHALLENGE)
        reader = await authenticate(ctx.services, project.keys["read"], Origin())
        return await approve_request(reader, request, ["read"])

    return project.run(as_reader)


def test_a_client_with_a_metadata_document_connects_and_refreshes(project, http, publish):
    methods = {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}
    publish(body=DOCUMENT | methods)
    app = App(project.server.url, http, DOCUMENT_URL)
    assert app.works(app.refresh(app.redeem(approve(project))))
    assert grants(project)[0]["name"] == "Documented (OAuth, by read)"


def test_a_bad_metadata_document_is_refused_with_its_cause(project, publish):
    for response, cause in [
        ({"body": DOCUMENT | {"client_id": "https://other.example/client.json"}}, "own URL"),
        ({"body": DOCUMENT | {"redirect_uris": ["https://other.example/"]}}, "not registered this redirect_uri"),
        ({"body": DOCUMENT | {"client_name": None}}, "client_name is required"),
        ({"body": DOCUMENT | {"token_endpoint_auth_method": "client_secret_post"}}, "must be none"),
        ({"body": DOCUMENT | {"padding": "x" * 20_000}}, "over 16,384 bytes"),
        ({"body": []}, "must be a JSON object"),
        ({"status": 302, "Location": "https://other.example/client.json"}, "a redirect"),
        ({"status": 404}, "HTTP 404"),
    ]:
        publish(**response)
        with pytest.raises(InvalidInput, match=cause):
            approve(project)
    for url in ("http://app.example/client.json", "https://app.example/", "https://app.example/a/../client.json"):
        with pytest.raises(InvalidInput, match="neither registered"):
            approve(project, url)


def test_fetches_are_rate_limited(project, publish):
    async def fetch_many(ctx):
        for _ in range(200):
            with suppress(InvalidInput):
                await oauth_clients.find_client(ctx, DOCUMENT_URL)

    publish(status=404)
    with pytest.raises(RateLimited):
        project.run(fetch_many)
