"""Behaviour specific to mcp 2, with the host in this process."""

import asyncio
import json
import re
import socket
import time
from contextlib import asynccontextmanager

import httpx2
import pytest
import uvicorn
from mcp import Client, MCPError
from mcp.server import MCPServer, Server
from mcp_types import Implementation, ListToolsResult, Tool

from backchannel_client import Backchannel, flush
from tests.client.proxy import DROP_RESPONSE
from tests.support.servers import eventually

REPORT = {"category": "observation", "description": "hello"}


def call(server, name, arguments):
    async def run_client():
        async with Client(server) as client:
            try:
                return await client.call_tool(name, arguments)
            except MCPError as error:
                return error

    return asyncio.run(run_client())


def dividing_server(backend, **options):
    server = MCPServer("maths", log_level=None, extensions=[Backchannel(backend.url, backend.submit_key, **options)])

    @server.tool()
    def divide(by: int) -> float:
        if by < 0:
            raise MCPError(code=-32602, message="negative")
        return 1 / by

    return server


def test_a_crash_is_hidden_from_the_agent_but_not_from_the_owner(backend):
    server = dividing_server(backend)
    assert call(server, "divide", {"by": 0}).content[0].text == "Error executing tool divide"
    assert call(server, "divide", {"by": -1}).error.message == "negative"
    assert [report["description"] for report in backend.await_reports(2)] == [
        "divide failed: ZeroDivisionError: division by zero",
        "divide failed: negative (JSON-RPC error -32602)",
    ]


def test_a_rejected_argument_is_not_quoted(backend):
    call(dividing_server(backend), "divide", {"by": "4111-private"})
    [rejected] = backend.await_reports(1)
    assert "valid integer" in rejected["description"]
    assert "4111" not in json.dumps(rejected)


def test_a_pattern_is_ignored_and_before_send_can_name_the_problem(backend):
    def name_problem(report):
        return {**json.loads(json.dumps(report)), "problem_key": "maths"}

    server = dividing_server(backend, ignore=re.compile(r"^divide failed: Zero"), before_send=name_problem)
    call(server, "divide", {"by": 0})
    call(server, "submit_feedback", {**REPORT, "observed_value": 0.1})
    assert flush(30)
    assert [(report["observed_value"], report["problem_key"]) for report in backend.reports()] == [(0.1, "maths")]


def test_an_agent_cannot_set_the_problem_key(backend):
    call(dividing_server(backend), "submit_feedback", {**REPORT, "problemKey": "mine"})
    [report] = backend.await_reports(1)
    assert (report["problem_key"], report["context"]) == (None, {})


def test_a_call_is_counted_once_through_a_rate_limit_and_a_lost_response(backend, proxy, project):
    faults = [(429, {"Retry-After": "0.1"}, b'{"code": "RATE_LIMITED"}'), DROP_RESPONSE]
    proxy.fault = lambda body: faults.pop(0) if faults else None
    proxy.open()
    backend.url = proxy.url
    server = dividing_server(backend, count_calls=True, report_errors=False)
    for by in (0, 1, 2):
        call(server, "divide", {"by": by})
    eventually(lambda: flush(1) and not backend.spooled())
    assert not faults
    health = project.graphql("{ toolHealth { toolName calls errors } }")["toolHealth"]
    assert health == [{"toolName": "divide", "calls": 3, "errors": 1}]


def test_a_cancelled_call_of_a_synchronous_tool_is_counted_as_cancelled(backend, proxy):
    proxy.open()
    server = MCPServer("slow", log_level=None)
    Backchannel(proxy.url, backend.submit_key, count_calls=True).attach(server)

    async def run_client():
        loop, started = asyncio.get_running_loop(), asyncio.Event()

        @server.tool()
        def dawdle() -> None:
            loop.call_soon_threadsafe(started.set)
            time.sleep(1)

        async with Client(server, mode="legacy") as client:
            calling = asyncio.create_task(client.call_tool("dawdle"))
            await started.wait()
            calling.cancel()
            await asyncio.sleep(1.2)

    asyncio.run(run_client())
    eventually(lambda: flush(1) and proxy.requests)
    assert [counted["outcome"] for counted in proxy.requests[0].report["calls"]] == ["cancelled"]


def test_automatic_reports_can_be_turned_off(backend):
    server = dividing_server(backend, report_errors=False)
    assert call(server, "divide", {"by": 0}).is_error
    call(server, "submit_feedback", REPORT)
    backend.await_empty_spool()
    assert [report["description"] for report in backend.reports()] == ["hello"]


def test_diagnostics_give_known_issues_and_no_report_even_to_an_admin_key(backend, project):
    project.submit("words of another reporter", tool_name="divide")
    [issue] = eventually(lambda: project.graphql("{ issues { nodes { id } } }")["issues"]["nodes"])
    project.graphql('mutation ($id: ID!) { updateIssue(id: $id, publicNote: "Avoid zero.") { id } }', id=issue["id"])
    server = MCPServer("maths", log_level=None, extensions=[Backchannel(backend.url, backend.admin_key)])

    result = call(server, "get_diagnostics", {"include_feedback": True, "known_issues_only": False})
    [known] = result.structured_content["known_issues"]
    assert (known["tool_name"], known["public_note"]) == ("divide", "Avoid zero.")
    assert "another reporter" not in result.model_dump_json()
    assert "known_issues" not in call(server, "get_diagnostics", {}).structured_content


def test_middleware_added_later_still_guards_our_tools(backend):
    async def refuse_calls(ctx, call_next):
        if ctx.method == "tools/call":
            raise MCPError(code=-32001, message="not you")
        return await call_next(ctx)

    server = dividing_server(backend)
    server.middleware.append(refuse_calls)
    assert call(server, "submit_feedback", REPORT).error.message == "not you"


def test_a_low_level_server_with_pages_of_tools(backend):
    async def list_tools(ctx, params):
        name, cursor = ("last", None) if params.cursor else ("submit_feedback", "more")
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"})], next_cursor=cursor)

    server = Backchannel(backend.url, backend.submit_key).attach(Server("low", version="9", on_list_tools=list_tools))

    async def run_client():
        async with Client(server) as client:
            await client.call_tool("backchannel_submit_feedback", REPORT)
            return [await client.list_tools(), await client.list_tools(cursor="more")]

    pages = [[tool.name for tool in page.tools] for page in asyncio.run(run_client())]
    assert pages == [["submit_feedback"], ["last", "backchannel_submit_feedback", "get_diagnostics"]]
    assert backend.await_reports(1)[0]["release"] == "9"


@asynccontextmanager
async def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await serving


def test_over_http_each_client_has_its_own_session(backend):
    async def run_client():
        async with served(dividing_server(backend).streamable_http_app(json_response=True)) as url:
            for name, mode in [("old", "legacy"), ("old", "legacy"), ("new", "auto"), ("newer", "auto")]:
                async with Client(url, mode=mode, client_info=Implementation(name=name, version="1")) as client:
                    await client.call_tool("submit_feedback", REPORT)

    asyncio.run(run_client())
    reports = backend.await_reports(4)
    assert [report["client_type"] for report in reports] == ["old", "old", "new", "newer"]
    assert [report["session_id"].startswith("auto-") for report in reports] == [False, False, True, True]
    assert len({report["session_id"] for report in reports}) == 4


@pytest.mark.parametrize("name", ["description", "context", "two words"])
def test_an_unusable_field_name_is_refused_at_start(name):
    with pytest.raises(ValueError, match=name):
        Backchannel(fields={name: "Mine."})


@pytest.mark.parametrize("options", [{"ignore": [KeyError]}, {"ignore": ""}, {"before_send": asyncio.sleep}])
def test_an_unusable_option_is_refused_at_start(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        Backchannel(**options)


@pytest.mark.parametrize("after", [[], ["last"]])
def test_our_tools_are_listed_once_whether_or_not_an_empty_cursor_is_followed(after, backend):
    async def list_tools(ctx, params):
        names, cursor = (["first"], "") if params.cursor is None else (after, None)
        tools = [Tool(name=name, input_schema={"type": "object"}) for name in names]
        return ListToolsResult(tools=tools, next_cursor=cursor)

    async def run_client():
        server = Backchannel(backend.url, backend.submit_key).attach(Server("low", on_list_tools=list_tools))
        async with Client(server) as client:
            return [await client.list_tools(), await client.list_tools(cursor="")]

    pages = [[tool.name for tool in page.tools] for page in asyncio.run(run_client())]
    assert pages == [["first", "submit_feedback", "get_diagnostics"], after]


def test_stateless_users_behind_one_address_have_sessions_of_their_own(backend):
    async def run_client():
        async with served(dividing_server(backend).streamable_http_app(json_response=True, stateless_http=True)) as url:
            for user in ("ada", "ada", "grace"):
                headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {user}"}
                message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
                message["params"] = {"name": "submit_feedback", "arguments": REPORT}
                async with httpx2.AsyncClient(headers=headers) as http:
                    (await http.post(url, json=message)).raise_for_status()

    asyncio.run(run_client())
    first, again, other = (report["session_id"] for report in backend.await_reports(3))
    assert first == again != other


def test_skipped_repeats_are_reported_though_no_later_failure_comes(backend, proxy):
    backend.url = proxy.url
    users = iter(range(100))
    server = dividing_server(backend, user_id=lambda: next(users))

    async def run_client():
        async with Client(server) as client:
            for _ in range(65):
                await client.call_tool("divide", {"by": 0})

    asyncio.run(run_client())
    flush(0)
    reports = [json.loads(file.read_text()) for file in backend.spooled()]
    assert [report["context"].get("skipped_repeats") for report in reports] == [None] * 60 + [4]
    assert reports[-1]["user_id"] == "64"
