"""What `backchannel proxy` must do beyond test_conformance.py, as an HTTP intermediary."""

import asyncio
import json
import subprocess
import sys
from functools import partial

import httpx2
import pytest

from backchannel.proxy.events import data_of, split_events
from tests.client import ways
from tests.client.http_client import ProxyClient
from tests.client.stdio_client import HOSTS
from tests.support import programs
from tests.support.marks import with_slow
from tests.support.servers import eventually, run_command

SIGNED_IN = {"Authorization": "Bearer good"}
REPORT = {"category": "observation", "description": "hello"}


@pytest.fixture
def guarded(backend):
    upstream = partial(list, [sys.executable, str(HOSTS / "guarded.py")])
    with (
        ProxyClient([], backend.environment(), upstream, headers=SIGNED_IN) as agent,
        httpx2.Client(base_url=f"http://127.0.0.1:{agent.port}", timeout=60, verify=False) as agent.http,
    ):
        yield agent


def call(name, **arguments):
    return {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def test_the_upstreams_own_sign_in_works_and_guards_our_tools(guarded, backend):
    http, origin = guarded.http, f"127.0.0.1:{guarded.port}"
    assert guarded.submit("signed in")["structuredContent"] == {"accepted": True}
    for tool in ("submit_feedback", "get_diagnostics", "broken"):
        refused = http.post("/mcp", json=call(tool, **REPORT))
        assert (refused.status_code, refused.json()["id"]) == (401, 7)
        assert refused.headers["WWW-Authenticate"] == f'Bearer resource_metadata="http://{origin}/metadata"'
    # This caller is turned away by a JSON-RPC error, with the status 200.
    suspended = http.post("/mcp", json=call("submit_feedback", **REPORT), headers={"Authorization": "Bearer suspended"})
    assert suspended.json() == {"jsonrpc": "2.0", "id": 7, "error": {"code": -32001, "message": "Suspended"}}

    echoed = http.put("/token/a%2Fb?next=%2F&x=a+b", content=b"grant=1", headers={"X-Own": "kept"})
    assert (echoed.status_code, echoed.headers["Location"]) == (302, "/elsewhere")
    assert (echoed.headers.get_list("Set-Cookie"), echoed.headers["Content-Encoding"]) == (["a=1", "b=2"], "gzip")
    seen = echoed.json()
    assert (seen["path"], seen["body"], seen["headers"]["X-Own"]) == ("/token/a%2Fb?next=%2F&x=a+b", "grant=1", "kept")
    http.cookies.clear()
    assert "Cookie" not in http.put("/again").json()["headers"]
    backend.await_empty_spool()
    assert [report["description"] for report in backend.reports()] == ["signed in"]


def test_mcp_requests_that_miss_the_given_path_are_warned_of_once(guarded):
    listing = {"jsonrpc": "2.0", "id": 7, "method": "tools/list"}
    assert guarded.http.post("/token", json=listing, headers=SIGNED_IN).is_success
    for path in ("/mcp", "/v1/mcp", "/v1/mcp"):
        assert guarded.http.post(path, json=listing, headers=guarded.headers).is_success
    assert guarded.stderr.count("pass without the channel") == 1
    assert "MCP requests to /v1/mcp" in guarded.stderr


def test_events_pass_as_they_come_and_a_resumed_stream_still_has_the_outcome(guarded, backend):
    headers = {**SIGNED_IN, "Mcp-Session-Id": "s"}
    # The upstream holds this stream open until it is hung up on.
    with guarded.http.stream("POST", "/mcp", json=call("slow", city="Sampleford"), headers=headers) as response:
        assert next(response.iter_raw()) == b"id: 1\r\ndata:\r\n\r\n"
    assert "No map of Sampleford" in guarded.http.get("/mcp", headers={**headers, "Last-Event-ID": "1"}).text
    [report] = backend.await_reports(1)
    assert (report["description"], report["session_id"]) == ("slow failed: No map of {city}", "s")


def test_an_upstream_that_fails_or_is_away_is_reported(guarded, backend):
    def status(name, **arguments):
        return guarded.http.post("/mcp", json=call(name, **arguments), headers=SIGNED_IN).status_code

    guarded.tools()
    assert status("broken") == 500
    # This one is too long to be read, and still arrives whole.
    assert status("broken", file="x" * 17_000_000) == 500
    guarded.upstream.process.kill()
    guarded.upstream.process.wait()
    assert [status(name) for name in ("made_up", "submit_feedback", "broken")] == [502] * 3
    eventually(lambda: not backend.spooled())
    assert [report["description"] for report in backend.reports()] == [
        "broken failed: the server answered HTTP 500",
        "broken failed: the connection to the server failed",
    ]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_events_are_found_wherever_the_chunks_end(newline):
    stream = b": hello\n\nevent: message\ndata: [1,\ndata: 2]\n\ndata: 3\n\n".replace(b"\n", newline)

    async def split(size):
        async def chunks():
            for start in range(0, len(stream), size):
                yield stream[start : start + size]

        return [event async for event in split_events(chunks(), 1000)]

    for size in range(1, len(stream)):
        events = asyncio.run(split(size))
        assert b"".join(events) == stream
        assert [json.loads(data) for data in map(data_of, events) if data] == [[1, 2], 3]


@pytest.mark.parametrize("address", ["localhost:3000/mcp", "ftp://127.0.0.1/mcp", "http://ada:secret@127.0.0.1/mcp"])
def test_an_unusable_address_is_refused(address):
    refused = run_command("proxy", address, check=False)
    assert (refused.returncode, "UPSTREAM_URL: must" in refused.stderr, "secret" in refused.stderr) == (2, True, False)


UPSTREAMS = {
    "npm": partial(ways.node_host, "sdk1", "high", "sessions", None),
    "python": partial(ways.python_host, "mcp2", "http", None),
}


@pytest.mark.parametrize("upstream", with_slow(UPSTREAMS, "python"))
def test_the_protocols_conformance_scenarios_give_the_same_results(upstream, backend, tmp_path):
    def results(port):
        url, folder = f"http://127.0.0.1:{port}/mcp", tmp_path / str(port)
        command = programs.npm_command("conformance", "server", "--url", url, "--suite", "all", "-o", folder)
        subprocess.run(command, capture_output=True, timeout=80)
        checks = [check for file in folder.glob("*/checks.json") for check in json.loads(file.read_text())]
        return sorted((check["id"], check["status"]) for check in checks if check["status"] != "INFO")

    with ProxyClient([], backend.environment() | {"STORE_SCENARIOS": "1"}, UPSTREAMS[upstream]) as agent:
        direct, proxied = results(agent.upstream.port), results(agent.port)
    assert proxied == direct
    expected = (
        ["tools-call-with-progress", "tools-call-sampling"]
        if upstream == "npm"
        else ["localhost-host-rebinding-rejected"]
    )
    assert {(name, "SUCCESS") for name in ["server-initialize", *expected]} <= set(direct)
