"""A call that is answered with a task, or with a request for input, is counted once, by how it really ends."""

import asyncio
import json

import pytest
from mcp import Client
from mcp.server import MCPServer
from mcp_types import InputRequiredResult

from backchannel_client import Backchannel, flush
from tests.client import packages
from tests.client.stdio_client import WRAP, StdioClient, host
from tests.support import programs


def failed(text):
    return {"content": [{"type": "text", "text": text}], "isError": True}


def spooled(backend):
    """Return the outcomes of the counted calls, and the reports' descriptions."""
    files = [json.loads(file.read_text()) for file in backend.spooled()]
    outcomes = [call["outcome"] for file in files for call in file.get("calls", ())]
    return outcomes, [file["description"] for file in files if "description" in file]


@pytest.mark.parametrize("gateway", ["python", "npm"])
def test_a_gateway_follows_the_tasks_of_every_revision(gateway, backend, proxy):
    wrap = WRAP if gateway == "python" else packages.npm_wrap()
    with StdioClient(
        [*wrap, "--count-calls", "--", *host("plain", "start")], backend.environment(url=proxy.url)
    ) as agent:

        def start(result):
            agent.request("tools/call", name="start", arguments={"city": "Sampleford"}, _meta={"answer": result})

        def ask(method, task, **answer):
            agent.request(method, taskId=task, _meta={"answer": answer})

        agent.initialize()
        start({"resultType": "input_required", "requestState": "1"})
        for task in "abcde":
            start({"task": {"taskId": task, "status": "working"}})
        for task in "fg":
            start({"resultType": "task", "taskId": task, "status": "working"})
        ask("tasks/get", "a", result={"status": "working"})
        ask("tasks/get", "a", result={"status": "failed"})
        for _ in range(2):
            ask("tasks/result", "a", result=failed("No map of Sampleford"))
        ask("tasks/result", "b", result={"content": []})
        ask("tasks/cancel", "c", result={"status": "cancelled"})
        ask("tasks/get", "f", result={"status": "completed", "result": failed("no disk")})
        ask("tasks/get", "g", result={"status": "failed", "error": {"code": -32603, "message": "lost"}})
        ask("tasks/get", "d", result={"status": "failed", "statusMessage": "no memory"})
    errors = ["No map of {city}", "no disk", "lost (JSON-RPC error -32603)", "no memory"]
    outcomes = ["mistake", "ok", "cancelled", "error", "error", "error"]
    assert spooled(backend) == (outcomes, [f"start failed: {error}" for error in errors])


MCP1_HOST = """
import asyncio, warnings
from mcp import types
from mcp.server import Server
from mcp.shared.memory import create_connected_server_and_client_session as connect
from backchannel_client import Backchannel

server = Server("builder")
server.experimental.enable_tasks()

@server.list_tools()
async def list_tools():
    return [types.Tool(name="build", inputSchema={"type": "object"})]

@server.call_tool()
async def call_tool(name, arguments):
    async def work(task):
        raise OSError("no disk")
    return await server.request_context.experimental.run_task(work)

async def main():
    async with connect(Backchannel(count_calls=True).attach(server)) as client:
        created = await client.experimental.call_tool_as_task("build", {})
        async for _ in client.experimental.poll_task(created.task.taskId):
            pass

asyncio.run(main())
"""


def test_a_failed_task_of_mcp_1_is_an_error(backend, proxy):
    with StdioClient([programs.mcp1_python(), "-c", MCP1_HOST], backend.environment(url=proxy.url)) as process:
        assert process.finish() == 0, process.stderr
    assert spooled(backend) == (["error"], ["build failed: no disk"])


def test_rounds_of_input_in_mcp_2_are_one_call(backend, proxy):
    server = Backchannel(proxy.url, backend.submit_key, count_calls=True).attach(MCPServer("shop", log_level=None))
    rounds = ["first", "second"]

    @server.tool()
    def order() -> str | InputRequiredResult:
        return InputRequiredResult(request_state=rounds.pop()) if rounds else "done"

    async def run_client():
        async with Client(server) as client:
            return await client.call_tool("order")

    assert asyncio.run(run_client()).content[0].text == "done"
    flush(0)
    assert spooled(backend) == (["ok"], [])
