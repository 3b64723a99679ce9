"""npm's reference server behaves the same with and without `wrap`."""

import json

from tests.client.stdio_client import WRAP, StdioClient
from tests.support import programs

CAPABILITIES = {"sampling": {}, "elicitation": {"form": {}}, "roots": {}}
ANSWERS = {
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}},
    "elicitation/create": {"action": "accept", "content": {"name": "Ada"}},
    "roots/list": {"roots": [{"uri": "file:///shop", "name": "shop"}]},
}
# These come on the server's own timers, so their place among the answers varies.
UNORDERED_METHODS = ("roots/list", "notifications/message", "notifications/tools/list_changed")
DOCUMENT = "demo://resource/static/document/features.md"
LONG = "trigger-long-running-operation"


def tool(name, **arguments):
    return "tools/call", {"name": name, "arguments": arguments, "_meta": {"progressToken": name}}


STEPS = [
    ("ping", {}),
    ("prompts/list", {}),
    ("prompts/get", {"name": "args-prompt", "arguments": {"city": "Zürich"}}),
    (
        "completion/complete",
        {"ref": {"type": "ref/prompt", "name": "completable-prompt"}, "argument": {"name": "department", "value": "E"}},
    ),
    ("resources/list", {}),
    ("resources/templates/list", {}),
    ("resources/read", {"uri": DOCUMENT}),
    ("resources/subscribe", {"uri": DOCUMENT}),
    ("logging/setLevel", {"level": "debug"}),
    ("no/such/method", {}),
    tool("echo", message="价格 🙂"),
    tool("get-tiny-image"),
    tool("get-structured-content", location="Chicago"),
    tool("get-sum", a="one", b=2),
    tool(LONG, duration=0.6, steps=3),
    tool("trigger-sampling-request", prompt="hi"),
    tool("trigger-elicitation-request"),
    tool("get-roots-list"),
]


def exchange(agent, request_id, method, params):
    """Send a request, and return the server's messages up to and including its response."""
    agent.send(id=request_id, method=method, params=params)
    received = []
    while True:
        message = json.loads(agent.read())
        if "method" not in message:
            return [*received, message]
        if "id" in message:
            agent.send(id=message.pop("id"), result=ANSWERS[message["method"]])
        if message["method"] not in UNORDERED_METHODS:
            received.append(message)


def run_all_steps(command, environment):
    with StdioClient(command, environment) as agent:
        handshake = agent.initialize(CAPABILITIES)
        received = [exchange(agent, number, *step) for number, step in enumerate(STEPS, 100)]
        # Were the cancellation lost, the first call's answer would arrive before the second's.
        agent.send(id="dropped", method="tools/call", params={"name": LONG, "arguments": {"duration": 1, "steps": 1}})
        agent.send(method="notifications/cancelled", params={"requestId": "dropped"})
        received.append(exchange(agent, "kept", *tool(LONG, duration=1.2, steps=1)))
        tools = exchange(agent, "tools", "tools/list", {})[-1]["result"]["tools"]
        return handshake, tools, received, (agent.finish(), agent.stderr)


def test_every_feature_behaves_the_same(backend):
    command = programs.npm_command("mcp-server-everything", "stdio")
    handshake, tools, received, exit_state = run_all_steps(command, backend.environment())
    our_handshake, our_tools, our_received, our_exit_state = run_all_steps(
        [*WRAP, "--", *command], backend.environment()
    )

    methods = {message.get("method") for messages in received for message in messages}
    assert {"notifications/progress", "sampling/createMessage", "elicitation/create"} <= methods
    assert "file:///shop" in json.dumps(received)
    assert received[-1][-1]["id"] == "kept"
    assert our_received == received
    assert our_exit_state == exit_state
    assert our_handshake.pop("instructions").startswith(handshake.pop("instructions"))
    assert our_handshake == handshake
    assert our_tools[:-2] == tools
    [report] = backend.await_reports(1)
    assert (report["tool_name"], report["release"]) == ("get-sum", handshake["serverInfo"]["version"])
