"""The same promises, kept by the library on both SDKs and by the gateway."""

import asyncio
import json
import threading

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from tests.client.peer import WRAP, Peer, host
from tests.support import programs

EVERY_WAY = pytest.mark.parametrize("way", ["mcp2", "mcp1", "wrap"])


def shop(way, *arguments, options=None, flags=()):
    if way == "wrap":
        return [*WRAP, *flags, "--", *host("shop", "null", *arguments)]
    python = {"python": programs.mcp1_python()} if way == "mcp1" else {}
    return host("shop", json.dumps(options or {}), *arguments, **python)


@EVERY_WAY
def test_agents_and_failures_report_with_session_client_and_release(way, backend):
    with Peer(shop(way), backend.environment(key=backend.admin_key)) as agent:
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


@EVERY_WAY
def test_owners_options_and_a_clash_of_names(way, backend):
    options = {"fields": {"sku": "The product.", "status": "Its state."}, "include_arguments": True, "ask_first": True}
    flags = ["--field", "sku=The product.", "--field", "status=Its state.", "--include-arguments", "--ask-first"]
    with Peer(shop(way, "clash", options=options, flags=flags), backend.environment()) as agent:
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


@EVERY_WAY
def test_a_hanging_backchannel_holds_up_no_tool(way, backend, gate):
    released = threading.Event()
    gate.fault = lambda report: released.wait(60) and None
    gate.open()
    with Peer(shop(way), backend.environment(url=gate.url)) as agent:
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


@pytest.mark.parametrize("way", ["mcp2", "wrap"])
def test_the_revision_without_a_handshake(way, backend):
    command, *arguments = shop(way)
    parameters = StdioServerParameters(command=command, args=arguments, env=backend.environment())

    async def converse():
        async with Client(parameters, client_info=Implementation(name="modern-agent", version="1")) as client:
            assert client.protocol_version == "2026-07-28"
            assert "submit_feedback" in client.instructions
            receipt = await client.call_tool("submit_feedback", {"category": "observation", "description": "hello"})
            assert receipt.structured_content == {"accepted": True}
            assert len((await client.list_tools()).tools) == 4
            assert (await client.call_tool("order", {"card": "visa"})).is_error
            return backend.await_reports(2)

    reports = asyncio.run(converse())
    assert {(report["client_type"], report["release"]) for report in reports} == {("modern-agent", "1.4.0")}


@pytest.mark.parametrize("way", ["mcp2", "wrap"])
def test_500_reports_outlive_an_outage_and_a_killed_host(way, backend, gate):
    command = [*WRAP, "--", *host("plain", "a")] if way == "wrap" else shop(way)
    environment = backend.environment(url=gate.url)
    descriptions = [f"report {number}" for number in range(500)]
    with Peer(command, environment) as agent:
        agent.initialize()
        for description in descriptions[:250]:
            assert not agent.submit(description)["isError"]
        agent.process.kill()
    with Peer(command, environment) as agent:
        agent.initialize()
        for description in descriptions[250:]:
            assert not agent.submit(description)["isError"]
        gate.open()
        backend.await_reports(100, at_least=True)
        assert agent.stderr.count("Backchannel at") == 1
        agent.process.kill()
    with Peer(command, environment):
        backend.await_empty_spool()
    assert [report["description"] for report in backend.reports()] == descriptions
