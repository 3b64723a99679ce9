"""What the Python ways of joining must do beyond test_conformance.py."""

import asyncio
import json
import subprocess
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from tests.client.stdio_client import WRAP, StdioClient, host, script
from tests.support import programs

WITH_LIBRARY = host("store", "mcp2", "stdio", "{}")
WRAPPED = [*WRAP, "--", *host("store", "mcp2", "stdio", "null")]

FASTMCP_HOST = """
import asyncio
from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from backchannel_client import Backchannel, flush

server = Backchannel().attach(FastMCP("maths", mask_error_details=True))

class Guard(Middleware):
    async def on_call_tool(self, context, call_next):
        if context.message.arguments.get("description") == "forbidden":
            raise ToolError("not you")
        return await call_next(context)

server.add_middleware(Guard())

@server.tool
def divide(by: int) -> float:
    return 1 / by

@server.tool
async def invert(number: int) -> float:
    return (await server.call_tool("divide", {"by": number})).structured_content["result"]

async def main():
    async with Client(server) as client:
        for name, arguments in [
            ("divide", {"by": 0}),
            ("divide", {"by": "4111-private"}),
            ("invert", {"number": 0}),
            ("submit_feedback", {"category": "observation", "description": "forbidden"}),
        ]:
            print(repr((await client.call_tool(name, arguments, raise_on_error=False)).content[0].text))

asyncio.run(main())
assert flush(60)
"""


def test_fastmcp_masks_crashes_from_agents_only_and_its_middleware_guards_our_tools(backend):
    command = [programs.fastmcp_python(), "-c", FASTMCP_HOST]
    done = subprocess.run(command, env=backend.environment(), capture_output=True, text=True, timeout=150)
    assert done.returncode == 0, done.stderr
    masked, _, _, guarded = done.stdout.splitlines()
    assert "division" not in masked
    assert "not you" in guarded
    crashed, rejected, nested = backend.reports()
    assert crashed["description"] == "divide failed: ZeroDivisionError: division by zero"
    assert crashed["release"] is None
    assert "valid integer" in rejected["description"]
    assert "4111" not in json.dumps(rejected)
    assert nested["description"] == "invert failed: ZeroDivisionError: division by zero"


MCP1_HOST = """
import asyncio
from mcp.server.fastmcp import FastMCP
from mcp.shared.memory import create_connected_server_and_client_session as connect
from backchannel_client import Backchannel, flush

server = Backchannel().attach(FastMCP("files"))

@server.tool()
def read(path: str) -> str:
    if path == "locked":
        raise ValueError("Not signed in")
    if path.startswith("."):
        raise ValueError(f"{path} is hidden")
    return int(path) if path.isalpha() else open(path).read()

async def main():
    async with connect(server) as client:
        for path in ("locked", ".plans", "no/such.txt", "seven"):
            await client.call_tool("read", {"path": path})

asyncio.run(main())
assert flush(60)
"""


def test_an_exception_is_a_crash_unless_the_tool_meant_it_or_passed_on_a_refusal(backend):
    subprocess.run([programs.mcp1_python(), "-c", MCP1_HOST], env=backend.environment(), check=True, timeout=150)
    assert [(report["failure_kind"], report["description"], bool(report["stack"])) for report in backend.reports()] == [
        ("error", "read failed: Not signed in", True),
        ("rejected_input", "read failed: {path} is hidden", False),
        ("rejected_input", "read failed: [Errno 2] No such file or directory: '{path}'", False),
        ("crash", "read failed: ValueError: invalid literal for int() with base 10: '{path}'", True),
    ]


@pytest.mark.parametrize("command", [WITH_LIBRARY, WRAPPED], ids=["library", "wrap"])
def test_a_hanging_backchannel_blocks_no_tool(command, backend, proxy):
    released = threading.Event()
    proxy.fault = lambda report: released.wait(60) and None
    proxy.open()
    with StdioClient(command, backend.environment(url=proxy.url)) as agent:
        agent.initialize()
        try:
            assert not agent.submit("first")["isError"]
            agent.send(id="slow", method="tools/call", params={"name": "get_diagnostics"})
            assert agent.call("add", a=1, b=2)["structuredContent"] == {"result": "3"}
            assert json.loads(agent.read())["result"]["structuredContent"]["status"] == "unavailable"
            assert backend.reports() == []
        finally:
            released.set()
        backend.await_reports(1)


def test_wrap_speaks_the_revision_without_a_handshake(backend):
    command, *arguments = WRAPPED
    parameters = StdioServerParameters(command=command, args=arguments, env=backend.environment())

    async def run_client():
        async with Client(parameters, client_info=Implementation(name="modern-agent", version="1")) as client:
            assert client.protocol_version == "2026-07-28"
            assert "submit_feedback" in client.instructions
            receipt = await client.call_tool("submit_feedback", {"category": "observation", "description": "hello"})
            assert receipt.structured_content == {"accepted": True}
            assert len((await client.list_tools()).tools) == 7
            assert (await client.call_tool("fail", {"script": script(text="out of stock")})).is_error
            return backend.await_reports(2)

    reports = asyncio.run(run_client())
    assert {(report["client_type"], report["release"]) for report in reports} == {("modern-agent", "1.4.0")}
