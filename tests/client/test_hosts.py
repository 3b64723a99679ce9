"""Behaviour shared by the library on mcp 1.x, the library on mcp 2, and `backchannel wrap`."""

import asyncio
import json
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from tests.client.stdio_client import WRAP, StdioClient, host
from tests.support import programs

EVERY_INTEGRATION = pytest.mark.parametrize("integration", ["mcp2", "mcp1", "wrap"])


def shop(integration, *arguments, options=None, flags=()):
    if integration == "wrap":
        return [*WRAP, *flags, "--", *host("shop", "null", *arguments)]
    python = {"python": programs.mcp1_python()} if integration == "mcp1" else {}
    return host("shop", json.dumps(options or {}), *arguments, **python)


@EVERY_INTEGRATION
def test_agents_and_failures_report_with_session_client_and_release(integration, backend):
    with StdioClient(shop(integration), backend.environment(key=backend.admin_key)) as agent:
        instructions = agent.initialize()["instructions"]
        assert instructions.startswith("Sells things.\n\n")
        assert "submit_feedback" in instructions
        assert [tool["name"] for tool in agent.tools()] == ["add", "order", "submit_feedback", "get_diagnostics"]
        assert agent.call("add", a=1, b=2)["structuredContent"] == {"result": 3}

        receipt = agent.call(
            "submit_feedback",
            category="Data Anomaly",
            description="stock is negative",
            toolName="add",
            ticker="GNP",
            observed_value='{"units": 1180591620717411303425}',
            session_id="chosen by the agent",
            aisle=7,
        )
        assert receipt["structuredContent"] == {"accepted": True}
        assert agent.call("order", card="4111-private")["isError"]
        assert agent.call("add", a="4111-private", b=2)["isError"]
        refusal = agent.call("submit_feedback", category="bug", description="x")
        assert refusal["isError"]
        assert refusal["content"][0]["text"].startswith("INVALID_INPUT: category must be one of data_anomaly")
        written, failed, rejected = backend.await_reports(3)

        diagnostics = agent.call("get_diagnostics", include_feedback=True)
        assert diagnostics["structuredContent"]["status"] == "ok"
        assert "stock" not in json.dumps(diagnostics)

    assert (written["category"], written["tool_name"], written["ticker"]) == ("data_anomaly", "add", "GNP")
    assert (written["observed_value"], written["context"]) == ({"units": 2**70 + 1}, {"aisle": 7})
    assert (failed["category"], failed["tool_name"]) == ("tool_error", "order")
    assert failed["description"] == "order failed: out of stock"
    assert "valid integer" in rejected["description"]
    assert "4111" not in json.dumps([failed, rejected])
    assert written["session_id"] == failed["session_id"] != "chosen by the agent"
    assert {(report["client_type"], report["release"]) for report in (written, failed)} == {("test-agent", "1.4.0")}


@EVERY_INTEGRATION
def test_owners_options_and_a_clash_of_names(integration, backend):
    options = {"fields": {"sku": "The product.", "status": "Its state."}, "include_arguments": True, "ask_first": True}
    flags = ["--field", "sku=The product.", "--field", "status=Its state.", "--include-arguments", "--ask-first"]
    with StdioClient(shop(integration, "clash", options=options, flags=flags), backend.environment()) as agent:
        assert "only if they agree" in agent.initialize()["instructions"]
        assert agent.call("get_diagnostics")["content"][0]["text"] == "the shop's own"
        assert agent.call("backchannel_get_diagnostics")["structuredContent"]["status"] == "ok"
        tools = {tool["name"]: tool for tool in agent.tools()}
        assert list(tools)[2:] == ["get_diagnostics", "submit_feedback", "backchannel_get_diagnostics"]
        properties = tools["submit_feedback"]["inputSchema"]["properties"]
        assert properties["sku"] == {"type": "string", "description": "The product."}
        assert not {"ticker", "portfolio_name"} & properties.keys()

        agent.submit("wrong price", sku="K-1", status="discontinued")
        agent.call("order", card="visa")
        written, failed = backend.await_reports(2)
        assert agent.stderr.count("backchannel_get_diagnostics") == 1

    assert written["context"] == {"sku": "K-1", "status": "discontinued"}
    assert failed["context"] == {"automatic": True, "arguments": {"card": "visa"}}


@EVERY_INTEGRATION
def test_a_hanging_backchannel_blocks_no_tool(integration, backend, proxy):
    released = threading.Event()
    proxy.fault = lambda report: released.wait(60) and None
    proxy.open()
    with StdioClient(shop(integration), backend.environment(url=proxy.url)) as agent:
        agent.initialize()
        try:
            assert not agent.submit("first")["isError"]
            agent.send(id="slow", method="tools/call", params={"name": "get_diagnostics"})
            assert agent.call("add", a=1, b=2)["structuredContent"] == {"result": 3}
            assert json.loads(agent.read())["result"]["structuredContent"]["status"] == "unavailable"
            assert backend.reports() == []
        finally:
            released.set()
        backend.await_reports(1)


@pytest.mark.parametrize("integration", ["mcp2", "wrap"])
def test_the_revision_without_a_handshake(integration, backend):
    command, *arguments = shop(integration)
    parameters = StdioServerParameters(command=command, args=arguments, env=backend.environment())

    async def run_client():
        async with Client(parameters, client_info=Implementation(name="modern-agent", version="1")) as client:
            assert client.protocol_version == "2026-07-28"
            assert "submit_feedback" in client.instructions
            receipt = await client.call_tool("submit_feedback", {"category": "observation", "description": "hello"})
            assert receipt.structured_content == {"accepted": True}
            assert len((await client.list_tools()).tools) == 4
            assert (await client.call_tool("order", {"card": "visa"})).is_error
            return backend.await_reports(2)

    reports = asyncio.run(run_client())
    assert {(report["client_type"], report["release"]) for report in reports} == {("modern-agent", "1.4.0")}


@pytest.mark.parametrize("integration", ["mcp2", "wrap"])
def test_500_reports_outlive_an_outage_and_a_killed_host(integration, backend, proxy):
    command = [*WRAP, "--", *host("plain", "a")] if integration == "wrap" else shop(integration)
    environment = backend.environment(url=proxy.url)
    descriptions = [f"report {number}" for number in range(500)]
    with StdioClient(command, environment) as agent:
        agent.initialize()
        for description in descriptions[:250]:
            assert not agent.submit(description)["isError"]
        agent.process.kill()
    with StdioClient(command, environment) as agent:
        agent.initialize()
        for description in descriptions[250:]:
            assert not agent.submit(description)["isError"]
        proxy.open()
        backend.await_reports(100, at_least=True)
        assert agent.stderr.count("Backchannel at") == 1
        agent.process.kill()
    with StdioClient(command, environment):
        backend.await_empty_spool()
    assert [report["description"] for report in backend.reports()] == descriptions
