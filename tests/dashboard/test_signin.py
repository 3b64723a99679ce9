"""Sessions, over plain HTTP and WebSockets."""

import json
import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psycopg
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.servers import COMMAND, environment, eventually

COOKIE = "backchannel_session"
VIEWER = {"query": "{ viewer { project } }"}


def call(url, path, token=None, method="GET", headers=(), **options):
    headers = dict(headers) | ({"Cookie": f"{COOKIE}={token}"} if token else {})
    return httpx2.request(method, url + path, headers=headers, timeout=60, verify=False, **options)


def sign_in(url, key):
    response = call(url, "/login", method="POST", data={"key": key})
    assert response.status_code == 303, response.text
    return response.cookies[COOKIE]


def viewer(url, token, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return (call(url, "/graphql", token, "POST", headers, json=VIEWER).json().get("data") or {}).get("viewer")


def open_socket(url, token, origin):
    address, cookie = url.replace("http", "ws") + "/graphql", {"Cookie": f"{COOKIE}={token}"}
    return connect(address, subprotocols=["graphql-transport-ws"], origin=origin, additional_headers=cookie, proxy=None)


def greet(socket):
    socket.send(json.dumps({"type": "connection_init"}))
    return json.loads(socket.recv(30))["type"]


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(30)
    return closed.value.rcvd.code


def test_the_cookie_is_guarded_and_neither_it_nor_the_key_is_stored(server, project):
    key = project.keys["read"]
    response = call(server.url, "/login", method="POST", data={"key": f" {key} "})
    header, token = response.headers["set-cookie"], response.cookies[COOKIE]

    assert "HttpOnly" in header
    assert "SameSite=lax" in header
    assert key not in header
    [(stored,)] = server.sql("SELECT digest FROM dashboard_sessions WHERE project_id = %s", [project.id])
    assert token.encode() not in stored
    policy = call(server.url, "/", token).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(("key", "status"), [("", 400), ("wrong\x00key", 401), ("submit", 403)])
def test_a_key_that_cannot_sign_in_gets_no_cookie(server, project, key, status):
    response = call(server.url, "/login", method="POST", data={"key": project.keys.get(key, key)})
    assert (response.status_code, dict(response.cookies)) == (status, {})


@pytest.mark.parametrize(
    "wanted", ["/feedback?status=new", "//example.org", "/\\example.org", "https://example.org", "/\t/x"]
)
def test_signing_in_leads_back_to_our_own_pages_only(server, project, wanted):
    response = call(server.url, "/login", method="POST", params={"next": wanted}, data={"key": project.keys["read"]})
    assert response.headers["location"] == (wanted if wanted.startswith("/feedback") else "/")


def test_a_session_cookie_is_not_accepted_by_rest_or_mcp(server, project):
    token = sign_in(server.url, project.keys["admin"])
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    assert viewer(server.url, token, origin=server.url) == {"project": project.name}
    assert call(server.url, "/api/feedback", token).status_code == 401
    assert call(server.url, "/mcp", token, "POST", json=listing).status_code == 401
    assert call(server.url, "/api/feedback", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert call(server.url, "/feedback", project.keys["admin"]).status_code == 303
    assert call(server.url, f"/login?token={token}").status_code == 401


def test_pages_show_only_what_the_key_allows(server, project, new_project):
    token = sign_in(server.url, project.keys["read"])
    foreign = new_project(server).submit("another project's secret")

    assert call(server.url, "/keys", token).status_code == 403
    assert call(server.url, f"/feedback/{foreign}", token).status_code == 404
    assert "secret" not in call(server.url, f"/feedback/rows?ids={foreign}", token).text
    assert call(server.url, "/feedback/export").status_code == 303
    assert call(server.url, "/login/demo", method="POST").status_code == 404


def test_an_expired_session_ends(server, project):
    token = sign_in(server.url, project.keys["read"])
    assert viewer(server.url, token)
    server.sql("UPDATE dashboard_sessions SET expires_at = now() WHERE project_id = %s", [project.id])
    eventually(lambda: call(server.url, "/", token).status_code == 303)


def test_a_page_whose_session_ends_while_it_is_read_is_not_shown(server, project):
    project.submit()
    token = sign_in(server.url, project.keys["triage"])
    with ThreadPoolExecutor(1) as browser, psycopg.connect(server.database_url) as blocker:
        # A page's last query is whether its menu needs the section for agents.
        blocker.execute("LOCK agents")
        answer = browser.submit(call, server.url, "/feedback", token)
        eventually(lambda: server.blocked_by(blocker))
        assert call(server.url, "/logout", token, "POST").status_code == 303
        eventually(lambda: not viewer(server.url, token))
    assert answer.result().headers.get("location") == "/login?next=%2Ffeedback"


def test_sessions_across_servers_origins_and_revocation(server, project, start_server):
    """The second server shares the database, as a worker does, and lets any origin use keys."""
    other = start_server(database_url=server.database_url, cors_origins="*")
    token, leaving = (sign_in(server.url, project.keys[scope]) for scope in ("read", "triage"))

    assert viewer(other.url, token, origin=other.url)
    assert not viewer(other.url, token, origin=server.url)
    assert not viewer(other.url, token, origin="null")
    assert not viewer(other.url, token, sec_fetch_site="same-site")
    for path in ("/login", "/logout"):
        form = {"key": project.keys["read"]}
        assert call(other.url, path, token, "POST", {"Origin": server.url}, data=form).status_code == 403
    with open_socket(other.url, token, origin=server.url) as foreign:
        foreign.send(json.dumps({"type": "connection_init"}))
        assert close_code(foreign) == 4403

    with open_socket(other.url, token, other.url) as revoked, open_socket(other.url, leaving, other.url) as signed_out:
        assert greet(revoked) == greet(signed_out) == "connection_ack"
        project.graphql("mutation($id: ID!) { revokeKey(id: $id) }", id=project.key_ids["read"])
        call(server.url, "/logout", leaving, "POST")
        assert close_code(revoked) == close_code(signed_out) == 4403
    assert {call(other.url, "/", each).status_code for each in (token, leaving)} == {303}
    assert not server.sql("SELECT FROM dashboard_sessions WHERE project_id = %s", [project.id])


def test_only_a_terminal_gets_a_link_and_it_works_once(server, new_database, tmp_path):
    assert "token=" not in server.output
    screen, terminal = pty.openpty()
    settings = environment(database_url=new_database(), data_dir=tmp_path)
    with subprocess.Popen([*COMMAND, "serve", "--port", "0"], env=settings, stdout=terminal) as process:
        os.close(terminal)
        try:
            shown = ""
            while not (link := re.search(r"(http://\S+)(/login\?token=\S+)\s", shown)):
                shown += os.read(screen, 4096).decode()
            url, path = link.groups()
            assert call(url, "/keys", path.partition("=")[2]).status_code == 303
            assert call(url, path, method="HEAD").status_code == 200
            assert call(url, "/keys", call(url, path).cookies[COOKIE]).status_code == 200
            assert call(url, path).status_code == 401
        finally:
            process.terminate()
    os.close(screen)
