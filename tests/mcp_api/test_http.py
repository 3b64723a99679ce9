"""Streamable HTTP: revisions, sessions, workers and refusals."""

import json

import httpx2
import pytest
from mcp.types.methods import serialize_server_result
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS

from tests.mcp_api.wire import HANDSHAKE, MODERN, call_headers, envelope, error_text, initialize, message, tool_call
from tests.support.mcp import connect
from tests.support.servers import eventually

REPORT = {"category": "observation", "description": "x"}
SUBMIT = tool_call("submit_feedback", json.dumps(REPORT))


def submit_with_sdk(project, agent, **fields):
    return project.report(agent.call("submit_feedback", **REPORT, **fields)["id"])


def submit_raw(project, content, headers):
    reply = project.http.post("/mcp", content=content, headers=headers).json()
    return project.report(reply["result"]["structuredContent"]["id"])


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
@pytest.mark.parametrize("revision", HANDSHAKE_PROTOCOL_VERSIONS)
def test_each_handshake_revision_keeps_its_session_and_name(project, revision, path):
    opened = project.http.post(path, content=initialize(revision, "old-client"))
    assert opened.json()["result"]["protocolVersion"] == revision
    session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
    # The header for the revision came with 2025-06-18.
    session |= {"MCP-Protocol-Version": revision} if revision >= "2025-06-18" else {}
    notified = project.http.post(path, json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=session)
    assert (notified.status_code, notified.content) == (202, b"")
    report = submit_raw(project, SUBMIT, session)
    assert (report["session_id"], report["client_type"]) == (session["Mcp-Session-Id"], "old-client")


@pytest.mark.parametrize(("mode", "revision"), [("auto", MODERN), ("legacy", HANDSHAKE)])
def test_session_and_client_are_filled_in(project, mode, revision):
    url, key = f"{project.server.url}/mcp/", project.keys["submit"]
    with connect(url, key, mode=mode, name="Cursor ✓") as agent:
        assert agent.client.protocol_version == revision
        assert "personal data" in agent.client.instructions
        assert "only if they agree" not in agent.client.instructions
        first = submit_with_sdk(project, agent)
    assert first["client_type"] == "Cursor ✓"
    assert first["session_id"].startswith("auto-" if mode == "auto" else "mcp-")

    with connect(url, key, mode=mode, name="another") as agent:
        assert submit_with_sdk(project, agent)["session_id"] != first["session_id"]

    with connect(url, key, mode=mode, headers={"X-Session-Id": "header", "X-Client-Type": "gateway"}) as agent:
        by_header, by_field = (
            submit_with_sdk(project, agent),
            submit_with_sdk(project, agent, session_id="own", client_type="bot"),
        )
    assert (by_header["session_id"], by_header["client_type"]) == ("header", "gateway")
    assert (by_field["session_id"], by_field["client_type"]) == ("own", "bot")


@pytest.mark.parametrize(
    ("name", "kept"), [("é" * 1000, "é" * 75), ("a\x00\ud83d\r\nb", "a\ufffd\ufffd\r\nb"), (" ", "unknown")], ids=ascii
)
def test_an_invalid_client_name_is_repaired(project, name, kept):
    session_id = project.http.post("/mcp", content=initialize(client_name=name)).headers["Mcp-Session-Id"]
    assert submit_raw(project, SUBMIT, {"Mcp-Session-Id": session_id})["client_type"] == kept
    modern = tool_call("submit_feedback", json.dumps(REPORT), MODERN, name)
    assert submit_raw(project, modern, call_headers("submit_feedback", MODERN))["client_type"] == kept


@pytest.mark.parametrize("session_id", ["from-a-gateway", f"mcp-{'0' * 24}.A", f"mcp-{'0' * 24}.____"])
def test_a_session_id_from_elsewhere_is_kept(project, session_id):
    report = submit_raw(project, SUBMIT, {"Mcp-Session-Id": session_id})
    assert (report["session_id"], report["client_type"]) == (session_id, "unknown")


@pytest.mark.parametrize("authorization", [None, "Bearer wrong", "Basic abc"])
@pytest.mark.parametrize("content", [initialize(), message("tools/list"), SUBMIT], ids=["initialize", "list", "call"])
def test_without_a_good_key_nothing_is_served(project, authorization, content):
    request = project.http.build_request(
        "POST", "/mcp", content=content, headers={"Authorization": authorization or ""}
    )
    if authorization is None:
        del request.headers["Authorization"]
    response = project.http.send(request)
    assert (response.status_code, response.headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")
    assert response.json()["error"]["message"].startswith("UNAUTHENTICATED: ")
    assert project.get()["total"] == 0


def test_a_session_does_not_outlive_its_key(project):
    session_id = project.http.post("/mcp", content=initialize(), headers=project.auth("read")).headers["Mcp-Session-Id"]
    headers = project.auth("read") | {"Mcp-Session-Id": session_id}
    assert project.http.post("/mcp", content=message("tools/list"), headers=headers).status_code == 200
    project.server.command("key", "revoke", project.key_ids["read"], "--project", project.name)
    eventually(lambda: project.http.post("/mcp", content=message("tools/list"), headers=headers).status_code == 401)


@pytest.mark.parametrize("revision", [HANDSHAKE, MODERN])
def test_any_media_type_is_accepted(project, revision):
    headers = call_headers("submit_feedback", revision) | {"Content-Type": "text/plain", "Accept": "text/html"}
    content = tool_call("submit_feedback", json.dumps(REPORT), revision)
    assert submit_raw(project, content, headers)["description"] == "x"


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_only_post_is_served(project, method):
    response = project.http.request(method, "/mcp", headers={"Accept": "text/event-stream"})
    assert (response.status_code, response.headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("content", "code", "request_id"),
    [
        (b"", -32700, None),
        (b"[" * 100_000, -32700, None),
        (b"[" + message("ping") + b"]", -32600, None),
        (message("ping", id=None), -32600, None),
        (message("ping", id=True), -32600, None),
        (message("ping", id="\ud83d"), -32600, None),
        (message("ping", [1], id=7), -32600, 7),
        (message(5, id="a"), -32600, "a"),
        (b'{"id": 3, "method": "ping"}', -32600, 3),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_what_is_not_a_message_gets_a_protocol_error(project, content, code, request_id):
    response = project.http.post("/mcp", content=content)
    assert (response.status_code, response.json()["error"]["code"], response.json()["id"]) == (400, code, request_id)


@pytest.mark.parametrize(
    ("method", "params", "headers", "status", "code"),
    [
        ("prompts/list", {}, [], 200, -32601),
        ("\ud83d", {}, [], 200, -32601),
        ("tools/call", {"name": 5}, [], 200, -32602),
        ("initialize", {}, [], 200, -32602),
        ("prompts/list", {"_meta": envelope()}, [MODERN, "prompts/list"], 404, -32601),
        (
            "subscriptions/listen",
            {"_meta": envelope(), "notifications": {}},
            [MODERN, "subscriptions/listen"],
            404,
            -32601,
        ),
        ("tools/list", {}, [MODERN, "tools/list"], 400, -32602),
        ("tools/list", {"_meta": envelope()}, [MODERN, "tools/call"], 400, -32020),
        ("tools/list", {"_meta": envelope()}, [MODERN, "tools/list", "tools/call"], 400, -32020),
        ("tools/call", {"_meta": envelope(), "name": "delete_feedback"}, [MODERN, "tools/call"], 400, -32020),
        ("tools/call", {"name": "list_issues"}, [MODERN, "tools/call"], 400, -32602),
        ("tools/list", {"_meta": envelope(revision="2999-01-01")}, ["2999-01-01", "tools/list"], 400, -32022),
    ],
)
def test_each_revision_gets_its_own_errors(project, method, params, headers, status, code):
    named = list(zip(["MCP-Protocol-Version", "Mcp-Method", "Mcp-Method"], headers, strict=False))
    response = project.http.post("/mcp", content=message(method, params), headers=named)
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


def test_a_second_server_takes_over_a_session_and_applies_its_own_settings(project, start_server):
    second = start_server(database_url=project.database_url, ask_first="on", rate_limit=20)
    with connect(f"{second.url}/mcp", project.keys["submit"]) as agent:
        assert "only if they agree" in agent.client.instructions
        assert "only if they agree" in agent.tools()["submit_feedback"].description

        def is_limited():
            return agent.result("get_diagnostics").content[0].text.startswith("RATE_LIMITED: ")

        eventually(is_limited)

    session_id = project.http.post("/mcp", content=initialize(client_name="roamer")).headers["Mcp-Session-Id"]
    with httpx2.Client(base_url=second.url, headers=project.auth("admin"), timeout=60) as http:
        receipt = http.post("/mcp", content=SUBMIT, headers={"Mcp-Session-Id": session_id}).json()["result"]
        assert project.report(receipt["structuredContent"]["id"])["client_type"] == "roamer"
        pings = [http.post("/mcp", content=message("ping")) for _ in range(40)]
        calls = [http.post("/mcp", content=tool_call("get_diagnostics", "{}")) for _ in range(10)]
    assert any(ping.status_code == 429 and "Retry-After" in ping.headers for ping in pings)
    limited = next(call for call in calls if "Retry-After" in call.headers)
    assert error_text(limited.json()).startswith("RATE_LIMITED: ")


@pytest.mark.parametrize("revision", [*HANDSHAKE_PROTOCOL_VERSIONS, MODERN])
@pytest.mark.parametrize("arguments", [REPORT, {}], ids=["result", "error"])
def test_a_tools_answer_is_what_the_sdk_would_write(project, revision, arguments):
    content = tool_call("submit_feedback", json.dumps(arguments), revision)
    result = project.http.post("/mcp", content=content, headers=call_headers("submit_feedback", revision)).json()[
        "result"
    ]
    assert result["isError"] is not bool(arguments)
    assert serialize_server_result("tools/call", revision, result) == result
    assert ("resultType" in result, "_meta" in result) == (revision == MODERN,) * 2
