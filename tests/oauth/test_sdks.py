"""The OAuth clients of the Python and npm SDKs, at the root and under a sub-path."""

import asyncio
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, InMemoryOAuthStore, OAuthApp

from tests.oauth.flows import Owner, grants, let_time_pass, revoke
from tests.support import programs
from tests.support.proxies import reverse_proxy
from tests.support.servers import eventually


@contextmanager
def python_client(url):
    """Yield `report(callback_url)`, which returns "accepted", or the authorization URL that the owner must open."""
    app = OAuthApp("python", store=InMemoryOAuthStore(), redirect_uri="https://app.example/{issuer_hash}")
    auth = app.auth(url, user_id="owner")

    async def report(callback=""):
        if callback:
            await auth.finish_authorization(callback, session_id="browser")
        try:
            async with Client(url, auth=auth) as client:
                # Otherwise the SDK lists the tools after the call, and wraps a refusal there in another error.
                await client.list_tools()
                result = await client.call_tool("submit_feedback", {"category": "observation", "description": "x"})
                answer = result.content[0].text if result.is_error else "accepted"
        except* AuthorizationRequiredError:
            answer = (await auth.start_authorization(session_id="browser")).url
        return answer

    with asyncio.Runner() as runner:
        yield lambda callback="": runner.run(report(callback))


@contextmanager
def npm_client(url, version=1):
    command = programs.node_command(Path(__file__).with_name("npm_client.mjs"), url, version)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def report(callback=""):
            print(callback, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield report


def check_life_cycle(client, project, url):
    def latest_expiry():
        return project.server.sql("SELECT max(expires_at) FROM oauth_tokens WHERE project_id = %s", [project.id])

    def has_refreshed(expiry):
        if (answer := report()) != "accepted":
            pytest.fail(answer)
        return latest_expiry() != expiry

    with client(f"{url}/mcp") as report:
        assert report(Owner(project.keys["admin"]).approve(report())) == "accepted"
        [grant] = grants(project)
        assert project.get()["items"][0]["key_id"] == grant["id"]

        # The second round uses whichever refresh token the client kept from the first.
        for _ in range(2):
            let_time_pass(project, "1 hour")
            eventually(partial(has_refreshed, latest_expiry()), every=0.5)

        revoke(project, grant["id"])
        eventually(lambda: report().startswith(f"{url}/oauth/authorize?"), every=0.5)


@pytest.mark.parametrize(
    "client", [python_client, npm_client, partial(npm_client, version=2)], ids=["python", "npm 1", "npm 2"]
)
def test_a_client_connects_refreshes_and_is_shut_out_after_revocation(project, client):
    check_life_cycle(client, project, project.server.url)


@pytest.mark.slow
def test_clients_do_the_same_under_a_sub_path_with_several_workers(start_server, new_project, http):
    with reverse_proxy() as proxy:
        server = start_server("--workers", 2, public_url=proxy.url)
        proxy.upstream_port = server.port
        for client, proxy.strips in [(python_client, True), (npm_client, False)]:
            check_life_cycle(client, new_project(server), proxy.url)
    # The proxy refused what the clients tried first. One that forwards it is answered too.
    forwarded = http.get(server.url + proxy.outside[0], headers={"Host": urlsplit(proxy.url).netloc})
    assert forwarded.json()["issuer"] == proxy.url
