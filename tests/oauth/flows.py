"""An owner's browser and a hand-written OAuth client, both in plain HTTP."""

import base64
import hashlib
import html
import re
from urllib.parse import parse_qsl, urlsplit

import httpx2

CALLBACK = "https://app.example/callback?from=test"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def query_of(url):
    return dict(parse_qsl(urlsplit(str(url)).query))


class Owner:
    """Signs in when a page asks, and answers the consent form."""

    def __init__(self, key, http=None):
        self.key = key
        self.http = http or httpx2.Client(timeout=60, verify=False, limits=httpx2.Limits(max_keepalive_connections=0))

    def open(self, url):
        page = self.http.get(url, follow_redirects=True)
        if page.url.path.endswith("/login"):
            page = self.http.post(page.url, data={"key": self.key}, follow_redirects=True)
        return page

    def answer(self, url, scopes=None, answer="allow", **options):
        """Return the response to the form. By default, its scopes stay as they are ticked."""
        page = self.open(url)
        assert page.status_code == 200, page.text
        action = html.unescape(re.search(r'method="post" action="([^"]+)"', page.text)[1])
        scopes = re.findall(r'value="(\w+)" checked', page.text) if scopes is None else scopes
        return self.http.post(page.url.join(action), data={"answer": answer, "scope": scopes}, **options)

    def approve(self, url, scopes=None):
        """Return the client's callback URL."""
        response = self.answer(url, scopes)
        assert response.status_code == 303, response.text
        return response.headers["location"]


class App:
    def __init__(self, url, http, client_id=None, **metadata):
        self.url, self.http = url, http
        self.registration = {"client_id": client_id} if client_id else self.register(**metadata).json()
        self.id = self.registration["client_id"]

    def register(self, **metadata):
        usual = {"client_name": "Chat", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        return self.http.post(f"{self.url}/oauth/register", json=usual | metadata)

    def authorization_url(self, **changes):
        usual = {"response_type": "code", "client_id": self.id, "redirect_uri": CALLBACK, "state": " a,b&c"}
        usual |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": f"{self.url}/mcp"}
        return str(httpx2.URL(f"{self.url}/oauth/authorize", params=_without_none(usual | changes)))

    def code(self, owner, scopes=None, **changes):
        return query_of(owner.approve(self.authorization_url(**changes), scopes))["code"]

    def post(self, endpoint, auth=None, **form):
        return self.http.post(
            f"{self.url}/oauth/{endpoint}", data=_without_none({"client_id": self.id} | form), auth=auth
        )

    def redeem(self, code, **changes):
        usual = {"grant_type": "authorization_code", "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return self.post("token", code=code, **usual | changes).json()

    def refresh(self, tokens, **changes):
        return self.post("token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes).json()

    def connect(self, owner, scopes=None, **changes):
        return self.redeem(self.code(owner, scopes, **changes))

    def call(self, tokens, tool="get_diagnostics", path="/mcp", **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        headers = {"Authorization": f"Bearer {tokens['access_token']}"}
        return self.http.post(self.url + path, json=message, headers=headers)

    def works(self, tokens):
        response = self.call(tokens)
        assert response.status_code == 401 or response.json()["result"]["isError"] is False, response.text
        return response.is_success


def _without_none(given):
    return {name: value for name, value in given.items() if value is not None}


def grants(project):
    keys = project.graphql("{ keys { id name scopes rateLimit grantedBy oauthGrant { resource redirectUri } } }")
    return [key for key in keys["keys"] if key["oauthGrant"]]


def revoke(project, key_id):
    assert project.graphql("mutation ($id: ID!) { revokeKey(id: $id) }", id=key_id)["revokeKey"]


def expire(project, *kinds):
    project.server.sql(
        "UPDATE oauth_tokens SET expires_at = now() WHERE project_id = %s AND kind = ANY(%s)", [project.id, list(kinds)]
    )


def let_time_pass(project, interval):
    query = "UPDATE oauth_tokens SET expires_at = expires_at - %s::interval WHERE project_id = %s"
    project.server.sql(query, [interval, project.id])
