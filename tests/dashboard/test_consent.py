"""OAuth's consent page, and grants on the keys page."""

import json
from urllib.parse import urlencode

import httpx2
from playwright.sync_api import expect

from tests.oauth.flows import CALLBACK, VERIFIER, App, Owner, grants, query_of
from tests.support.browsers import assert_accessible, assert_fits, confirm


def test_an_owner_chooses_a_project_and_scopes_and_later_revokes(project, new_project, new_page):
    other = new_project(project.server)
    # Another origin than the page's, as a client's is.
    callback = f"http://localhost:{project.server.port}/healthz"
    page = new_page(project.server.url, tolerated=["404"], viewport={"width": 375, "height": 800})

    def sign_in(key):
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")

    with httpx2.Client(verify=False) as http:
        app = App(project.server.url, http, redirect_uris=[callback])
        page.goto(app.authorization_url(redirect_uri=callback))
        sign_in(project.keys["admin"])
        page.get_by_role("link", name="Sign in another way").click()
        sign_in(other.keys["read"])
        expect(page.get_by_role("heading")).to_have_text(f"Allow “Chat” to use {other.name}?")
        expect(page.get_by_role("checkbox")).to_have_count(1)

        page.get_by_role("link", name=f"Use {project.name} instead").click()
        expect(page.locator(".notice")).to_contain_text(f"localhost:{project.server.port}")
        page.get_by_role("checkbox", name="triage").uncheck()
        assert_accessible(page)
        assert_fits(page)
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url(f"{callback}?*")
        answer = query_of(page.url)
        tokens = app.redeem(answer["code"], redirect_uri=callback)
        assert (answer["state"], tokens["scope"], grants(other)) == (" a,b&c", "submit read", [])
        assert app.works(tokens)

        page.goto(f"/p/{project.name}/keys")
        row = page.get_by_role("row").filter(has_text="Chat (OAuth, by admin)")
        expect(row).to_contain_text(callback)
        assert_fits(page)
        page.get_by_role("button", name="Revoke admin").click()
        expect(page.get_by_role("dialog")).to_contain_text("This also ends its 1 OAuth grant.")
        page.get_by_role("button", name="Cancel").click()
        row.get_by_role("button", name="Revoke").click()
        confirm(page)
        expect(row).to_have_count(0)
        assert not app.works(tokens)


def test_a_page_of_another_origin_discovers_registers_and_gets_tokens(project, new_page):
    url = project.server.url
    page = new_page(f"http://localhost:{project.server.port}", tolerated=["404", "403", "CORS", "ERR_FAILED"])
    page.goto("/healthz")

    def fetch(path, **options):
        script = "([url, options]) => fetch(url, options).then((response) => response.json(), () => 'blocked')"
        return page.evaluate(script, [url + path, options])

    def post(path, content_type, body):
        return fetch(path, method="POST", headers={"Content-Type": content_type}, body=body)

    version = {"MCP-Protocol-Version": "2025-11-25"}
    assert fetch("/.well-known/oauth-protected-resource/mcp", headers=version)["authorization_servers"] == [url]
    assert fetch("/.well-known/oauth-authorization-server", headers=version)["issuer"] == url
    metadata = {"redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    client_id = post("/oauth/register", "application/json", json.dumps(metadata))["client_id"]
    with httpx2.Client(verify=False) as http:
        app = App(url, http, client_id)
        form = {"grant_type": "authorization_code", "client_id": client_id, "code_verifier": VERIFIER}
        form["code"] = app.code(Owner(project.keys["admin"]))
        assert app.works(post("/oauth/token", "application/x-www-form-urlencoded", urlencode(form)))
    assert {fetch(path) for path in ("/oauth/consent", "/oauth/authorize", "/api/feedback", "/mcp")} == {"blocked"}
