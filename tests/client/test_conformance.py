"""What every way of joining must do, seen from outside. ways.py lists the ways, and says what a host offers."""

import json
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from backchannel_client.definition import DEFINITION
from backchannel_client.tools import diagnostics_definition, submit_definition
from tests.client.backend import Backend
from tests.client.proxy import DROP_RESPONSE, FaultProxy
from tests.client.stdio_client import HOSTS, script
from tests.client.ways import WAYS
from tests.support import mcp
from tests.support.marks import with_slow
from tests.support.projects import Project
from tests.support.servers import eventually

FAILURES, INSTRUCTIONS = DEFINITION["failures"], DEFINITION["instructions"]
OUR_PARAGRAPH = INSTRUCTIONS["text"].format(tool=INSTRUCTIONS["either_name"])
HOST_TOOLS = ["add", "fail", "refuse", "price", "wait"]
CASES = [json.loads(line) for line in Path(__file__).with_name("failures.jsonl").read_text().splitlines()]
HOME = "/home/ada.lovelace"
TOKEN = "9f2b7c41d6e8a035b1c4f7e2a9d06c38"
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
PRICE_QUOTE = {"x402Version": 2, "error": "Payment required", "accepts": [{"scheme": "exact", "amount": "100"}]}
OPTIONS = {
    "fields": {"sku": "The product.", "status": "Its state.", "ticker": "The symbol."},
    "ask_first": True,
    "include_arguments": True,
    "ignore": ["sold out (expected)"],
    "before_send": True,
    "count_calls": True,
}

# The default run still has each SDK and each transport.
SLOW_WAYS = (
    "npm1-http",
    "npm1-stateless",
    "npm2-stdio",
    "npm2-modern",
    "proxy-mcp2-modern",
    "proxy-npm1",
    "proxy-npm1-stateless",
)
every_way = pytest.mark.parametrize("way", with_slow(WAYS, *SLOW_WAYS))
# For the tests that wait for seconds, it has each package's library and gateway.
QUICK_WAYS = {"npm2-http", "npm-wrap", "mcp2-stdio", "python-wrap"}
every_way_with_waits = pytest.mark.parametrize("way", with_slow(WAYS, *WAYS.keys() - QUICK_WAYS))


class Host:
    """One way's host, its agent, and a project of its own behind a recording proxy."""

    def __init__(self, stack, server, spool, way):
        self.way = WAYS[way]
        self.project = Project(server)
        stack.callback(self.project.http.close)
        self.backend = Backend(self.project, spool)
        self.proxy = stack.enter_context(closing(FaultProxy(server.url)))
        self._seen = set()

    @contextmanager
    def running(self, variables=None, key=None, **options):
        environment = self.backend.environment(url=self.proxy.url, key=key or self.backend.submit_key)
        environment |= {"HOME": HOME, "STORE_INSTRUCTIONS": "Sells things.", **(variables or {})}
        with self.way.start(environment, **options) as self.agent:
            self.handshake = self.agent.initialize()
            yield self.agent

    def spooled(self):
        return sorted(self.backend.spool.glob("*/*/*.json"))

    def new_reports(self):
        """Return what was stored since the last look. A report is in the spool before its call is answered."""
        eventually(lambda: not self.spooled(), timeout=90)
        reports = [report for report in self.backend.reports() if report["id"] not in self._seen]
        self._seen |= {report["id"] for report in reports}
        return reports

    def sent(self, path):
        return [request.report for request in self.proxy.requests if request.path == path]

    def start_waiting(self, request_id):
        self.agent.send(id=request_id, method="tools/call", params={"name": "wait", "arguments": {}})
        return time.monotonic()

    def cancel(self, request_id):
        """Some SDKs answer a cancelled call and some don't, so over stdio its answer must be the last thing read."""
        self.agent.send(method="notifications/cancelled", params={"requestId": request_id})


@pytest.fixture(scope="module")
def configured_hosts(server, tmp_path_factory):
    """Start each way's host once, with `OPTIONS` and a call that waits from then on."""
    hosts = {}

    def start(way):
        if way not in hosts:
            host = Host(stack, server, tmp_path_factory.mktemp("spool"), way)
            host.proxy.open()
            variables = {"STORE_CLASH": "1", "STORE_INSTRUCTIONS": "Sells things. " * 200}
            stack.enter_context(host.running(variables, host.backend.admin_key, **OPTIONS))
            host.waiting_since = host.start_waiting("long")
            hosts[way] = host
        return hosts[way]

    with ExitStack() as stack:
        yield start


@pytest.fixture
def host(way, configured_hosts):
    host = configured_hosts(way)
    host.new_reports()
    return host


@pytest.fixture
def new_host(way, server, tmp_path):
    """A host that is not running yet, behind a proxy that refuses connections until it is opened."""
    with ExitStack() as stack:
        yield Host(stack, server, tmp_path / "spool", way)


def test_the_server_lists_the_shared_definition(project):
    with mcp.connect(f"{project.server.url}/mcp", project.keys["submit"]) as agent:
        listed, instructions = agent.tools(), agent.client.instructions
    assert INSTRUCTIONS["text"].format(tool="submit_feedback") in instructions[: INSTRUCTIONS["client_cut"]]
    for name, defined in DEFINITION["tools"].items():
        tool = listed[name].model_dump(by_alias=True, exclude_none=True)
        assert tool["description"].startswith(defined["description"])
        assert tool["title"] == defined["title"]
        assert tool["annotations"].items() >= defined["annotations"].items()
        assert tool["inputSchema"].get("required") == defined["inputSchema"].get("required")
        for argument, schema in defined["inputSchema"]["properties"].items():
            assert tool["inputSchema"]["properties"][argument] == schema


@every_way
def test_the_owners_options_shape_the_tools_and_instructions(host):
    # The host's own instructions are longer than a client's cut.
    ours = f"{OUR_PARAGRAPH} {INSTRUCTIONS['ask_first']}"
    assert host.handshake["instructions"].startswith(f"{ours}\n\nSells things.")
    assert host.agent.call("get_diagnostics")["content"][0]["text"] == "the store's own"
    tools = {tool["name"]: tool for tool in host.agent.tools()}
    assert list(tools) == [*HOST_TOOLS, "get_diagnostics", "submit_feedback", "backchannel_get_diagnostics"]
    assert host.agent.stderr.count("backchannel_get_diagnostics") == 1
    assert tools["submit_feedback"]["description"].endswith(INSTRUCTIONS["ask_first"])
    properties = tools["submit_feedback"]["inputSchema"]["properties"]
    assert properties["sku"] == {"type": "string", "description": "The product."}
    assert "portfolio_name" not in properties

    host.agent.submit("wrong price", sku="K-1", status="discontinued", ticker="ACME", session_id="chosen by the agent")
    host.agent.fail("out of stock")
    written, failed = host.new_reports()
    assert written["context"] == {"sku": "K-1", "status": "discontinued"}
    assert written["ticker"] == "ACME"
    assert failed["context"] == {
        "automatic": True,
        "arguments": {"script": script(text="out of stock", structured=None)},
    }
    assert written["session_id"] == failed["session_id"] != "chosen by the agent"
    assert {(report["client_type"], report["release"]) for report in (written, failed)} == {("test-agent", "1.4.0")}

    # The host has an admin's key.
    diagnostics = host.agent.call("backchannel_get_diagnostics", include_feedback=True)
    assert (diagnostics["structuredContent"]["status"], diagnostics["structuredContent"]["unsent_reports"]) == ("ok", 0)
    assert "wrong price" not in json.dumps(diagnostics)


UNTIDY = [
    {"category": "ToolError", "tool-name": "add", "context": '{"aisle": 7}', "Severity": " HIGH "},
    {"category": "Data Anomaly", "toolName": "add", "tool_name": "fail", "aisle": 7, "context": {"aisle": 8}},
    {"category": "feature_request", "problem_summary": "Orders cannot be cancelled", "problemSubject": "orders"},
    {"category": "observation", "observed_value": '{"units": 1180591620717411303425}', "expected_value": "12"},
    {"category": "observation", "severity": "", "tool_name": "null", "context": "aisle 7", "problem_symptom": "odd"},
    {"category": "observation", "tool_name": 7203, "observed_value": [0, False, None, "é😀"], "id": "mine"},
    {"category": "bug"},
    {"category": "observation", "severity": "urgent"},
    {"category": "observation", "description": " "},
    {"category": "observation", "tool_name": ["add"]},
    {"category": "observation", "tool_name": "😀" * 256},
    {"category": "observation", "tool_name": "x" * 257},
    {"category": "observation", "observed_value": "x" * 300_000},
]
_STORED = [*DEFINITION["tools"]["submit_feedback"]["inputSchema"]["properties"], "context"]


def submit_untidy(call, read_reports):
    """Return the code of each refusal, and the fields of each stored report."""
    results = [call({"description": "something is off", **arguments}) for arguments in UNTIDY]
    codes = [result["content"][0]["text"].partition(":")[0] if result["isError"] else None for result in results]
    return codes, [{name: report[name] for name in _STORED} for report in read_reports()]


@pytest.fixture(scope="module")
def servers_reading(server):
    project = Project(server)
    with project.http, mcp.connect(f"{server.url}/mcp", project.keys["submit"]) as agent:
        return submit_untidy(
            lambda arguments: agent.result("submit_feedback", arguments).model_dump(by_alias=True),
            lambda: project.get(per_page=100)["items"][::-1],
        )


@every_way
def test_untidy_arguments_are_read_as_the_server_reads_them(host, servers_reading):
    codes, stored = submit_untidy(lambda arguments: host.agent.call("submit_feedback", **arguments), host.new_reports)
    assert (codes, stored) == servers_reading
    assert (stored[0]["category"], stored[0]["tool_name"], stored[0]["context"]) == ("tool_error", "add", {"aisle": 7})
    assert stored[3]["observed_value"] == {"units": 2**70 + 1}
    assert set(codes) == {None, "INVALID_INPUT", "TOO_LARGE"}


@every_way
def test_the_whole_error_is_kept(host):
    traceback = "Traceback (most recent call last):\n" + "  a frame\n" * 2000 + "KeyError: 'price'"
    host.agent.fail(traceback, {"retry": False})
    meta = {"traceparent": f"00-{TRACE_ID}-00f067aa0ba902b7-01"}
    host.agent.request("tools/call", name="fail", arguments={"script": script(text="traced")}, _meta=meta)
    long, traced = host.new_reports()
    assert (long["category"], long["tool_name"], long["severity"]) == ("tool_error", "fail", "medium")
    assert long["description"].startswith("fail failed: Traceback")
    assert long["description"].endswith("KeyError: 'price'")
    assert len(long["description"]) < FAILURES["error_length"] + 100
    assert long["observed_value"] == {"retry": False}
    assert (traced["description"], traced["context"]["trace_id"]) == ("fail failed: traced", TRACE_ID)
    assert traced["context"]["parent_span_id"] == "00f067aa0ba902b7"
    if host.way.protocol_errors:
        assert host.agent.refuse(code=-32603, message="no", data={"shard": 3})["data"] == {"shard": 3}
        [refused] = host.new_reports()
        assert refused["description"] == "refuse failed: no (JSON-RPC error -32603)"
        assert (refused["observed_value"], refused["release"]) == ({"shard": 3}, "1.4.0")


@every_way
def test_what_is_no_fault_is_not_reported(host):
    assert host.agent.call("add", a=1, b=2)["content"][0]["text"] == "3"
    assert host.agent.fail("Pay first", PRICE_QUOTE)["structuredContent"] == PRICE_QUOTE
    assert host.agent.fail(json.dumps(PRICE_QUOTE))["isError"]
    assert host.agent.fail("K-1 is sold out (expected).")["isError"]
    if host.way.protocol_errors:
        host.agent.refuse(code=402, message="Payment required", data=PRICE_QUOTE)
    assert host.new_reports() == []


@every_way
def test_an_agents_own_mistakes_are_low_and_unknown_tools_are_one_issue(host):
    for name in ("get_weather", "cancel.order"):
        host.agent.call(name)
    host.agent.call("add", first="four", b=2)
    # SDK 1 for Node gives a server's own invalid output the code of invalid arguments.
    host.agent.fail("MCP error -32602: Output validation error: Invalid structured content")
    *unknown, invalid, own_fault = [host.project.grouped(report["id"]) for report in host.new_reports()]
    assert [report["context"]["requested_tool"] for report in unknown] == ["get_weather", "cancel.order"]
    assert [report["context"]["tried_names"] for report in (*unknown, invalid)] == [
        ["get_weather"],
        ["cancel.order"],
        ["first"],
    ]
    assert (invalid["context"]["argument"], invalid["argument_types"]) == ("a", {"first": "string", "b": "number"})
    assert "four" not in invalid["description"]
    assert {report["failure_kind"] for report in (*unknown, invalid)} == {"invalid_call"}
    assert own_fault["severity"] == "medium"
    assert unknown[0]["issue_id"] == unknown[1]["issue_id"] != invalid["issue_id"]
    assert [(report["tool_name"], report["severity"]) for report in (*unknown, invalid)] == [
        (None, "low"),
        (None, "low"),
        ("add", "low"),
    ]


@every_way
def test_each_case_has_its_kind_and_its_values_only_among_the_arguments(host):
    for case in CASES:
        host.agent.fail(case["error"], {"request": case["arguments"]}, **case["arguments"])
    issues = {}
    for case, report in zip(CASES, host.new_reports(), strict=True):
        assert report["context"].pop("arguments").items() >= case["arguments"].items()
        assert report["failure_kind"] == case["kind"], report
        # Generated ids and times can hold any digits.
        written = {name: value for name, value in report.items() if not name.endswith(("id", "_at"))}
        assert [text for text in case["gone"] if text in json.dumps(written)] == [], written
        assert case.get("kept", "") in report["description"]
        assert report["argument_types"].keys() == {"script", *case["arguments"]}
        issues.setdefault(case.get("same"), set()).add(host.project.grouped(report["id"])["issue_id"])
    assert len(issues["ref"]) == 1


@every_way
def test_a_crash_of_a_tool_a_resource_or_a_prompt_has_its_stack(host):
    host.agent.call("price", item="Sampleford teapot")
    host.agent.request("resources/read", uri="store://stock")
    host.agent.request("prompts/get", name="sell", arguments={"item": "Sampleford teapot"})
    reports = host.new_reports()
    subjects = [report["description"].partition(" failed: ")[0] for report in reports]
    assert subjects == ["price", "resources/read", "prompts/get"]
    assert (reports[0]["failure_kind"], reports[0]["argument_types"]) == ("crash", {"item": "string"})
    for report in reports:
        assert report["context"].pop("arguments")
        assert "teapot" not in json.dumps(report)
        if host.way.in_process:
            assert (report["failure_kind"], report["severity"]) == ("crash", "high")
            assert report["context"]["exception_type"] in ("KeyError", "TypeError")
            own = [frame for frame in report["stack"] if frame["in_app"]]
            assert {Path(frame["file"]).stem for frame in own} == {"store"}
            source = (HOSTS / Path(own[-1]["file"]).name).read_text().splitlines()
            assert (own[-1]["function"], "[item]" in source[own[-1]["line"] - 1]) == ("look_up", True)


@every_way
def test_an_agents_report_gets_the_last_call_of_its_tool(host):
    for a in (1, 5):
        host.agent.call("add", a=a, b=2)
    host.agent.submit("the sum is wrong", tool_name="add", argument_types={"mine": "string"}, failure_kind="crash")
    host.agent.submit("never called", tool_name="subtract")
    called, uncalled = host.new_reports()
    assert (called["argument_types"], called["failure_kind"]) == ({"a": "number", "b": "number"}, None)
    assert called["context"] == {"arguments": {"a": 5, "b": 2}}
    assert (uncalled["argument_types"], uncalled["context"]) == (None, {})


@pytest.mark.parametrize("way", with_slow([name for name, way in WAYS.items() if way.in_process], *SLOW_WAYS))
def test_before_send_edits_or_drops_a_report(host):
    for words in ("hook drops", "hook fails", "hook edits"):
        assert host.agent.submit(f"the {words} this")["structuredContent"] == {"accepted": True}
        assert host.agent.fail(words)["content"][0]["text"] == words
    assert [report["description"] for report in host.new_reports()] == ["the edited this", "fail failed: edited"]


@every_way_with_waits
def test_calls_are_counted_without_arguments_or_results(host):
    def counted():
        calls = [call for batch in host.sent("/api/calls") for call in batch["calls"]]
        return list({call["id"]: call for call in calls if call.get("trace_id") == trace_id}.values())

    trace_id = TRACE_ID[::-1]
    meta = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
    host.agent.request("tools/call", name="submit_feedback", arguments={}, _meta=meta)
    host.agent.request("tools/call", name="made_up", arguments={}, _meta=meta)
    host.agent.request("tools/call", name="add", arguments={"a": 1, "b": 2}, _meta=meta)
    host.agent.request("tools/call", name="fail", arguments={"script": script(text="counted")}, _meta=meta)
    host.agent.request("tools/call", name="add", arguments={"a": 1}, _meta=meta)
    eventually(lambda: len(counted()) >= 3)
    assert [(call["tool_name"], call["outcome"]) for call in counted()] == [
        ("add", "ok"),
        ("fail", "error"),
        ("add", "mistake"),
    ]
    report = host.new_reports()[-1]
    for call in counted():
        shared = {name: call.pop(name) for name in ("session_id", "client_type", "release")}
        assert shared.items() <= report.items()
        assert 0 < call["duration_ms"] < 30_000
        assert call.keys() == {"id", "tool_name", "started_at", "duration_ms", "outcome", "trace_id"}


@every_way_with_waits
def test_reports_and_calls_have_the_owners_environment_and_user(new_host):
    with new_host.running(
        {"BACKCHANNEL_ENVIRONMENT": "staging"}, user_id="ada@example.test", count_calls=True
    ) as agent:
        agent.submit("wrong price", user_id="chosen by the agent", environment="production")
        agent.fail("out of stock")
        eventually(lambda: len(new_host.backend.spooled()) == 3)
    written, failed, batch = (json.loads(file.read_text()) for file in new_host.backend.spooled())
    labels = {(sent["environment"], sent["user_id"]) for sent in (written, failed, *batch["calls"])}
    assert (labels, written["context"]) == ({("staging", "ada@example.test")}, {})


@every_way_with_waits
def test_an_outage_and_a_killed_host_lose_nothing(new_host):
    """With the default options. The first process is killed while Backchannel is down, and the second mid-delivery."""
    host, descriptions = new_host, [f"report {number}" for number in range(10)]
    with host.running() as agent:
        assert host.handshake["instructions"] == f"Sells things.\n\n{OUR_PARAGRAPH}"
        tools = agent.tools()
        assert [tool["name"] for tool in tools[:5]] == HOST_TOOLS
        # fastmcp adds `_meta` to every tool.
        ours = [{name: value for name, value in tool.items() if name != "_meta"} for tool in tools[5:]]
        assert ours == [submit_definition({}, ask_first=False), diagnostics_definition()]
        assert not {"ticker", "portfolio_name"} & ours[0]["inputSchema"]["properties"].keys()
        assert agent.call("add", a=1, b=2)["content"][0]["text"] == "3"
        agent.fail(f"401 from https://api.example.test/v1?token={TOKEN} in {HOME}/app/main.js")
        for description in descriptions:
            assert agent.submit(description, context={"api_key": TOKEN})["structuredContent"] == {"accepted": True}
        unavailable = {**DEFINITION["results"]["diagnostics_unavailable"], "unsent_reports": 11}
        assert agent.call("get_diagnostics")["structuredContent"] == unavailable
        assert agent.stderr.count("Backchannel at") == 1
        agent.process.kill()
    assert len(host.spooled()) == 11
    assert not any(secret in file.read_text() for file in host.spooled() for secret in (TOKEN, "lovelace"))

    # The server stores the batch, and then the fifth report again and again, but their receipts never arrive.
    host.proxy.batch_fault = lambda batch: DROP_RESPONSE
    host.proxy.fault = lambda report: DROP_RESPONSE if report["description"] == descriptions[4] else None
    host.proxy.open()
    with host.running() as agent:
        eventually(lambda: len(host.proxy.requests) > 6)
        agent.process.kill()
    assert host.spooled()
    host.proxy.fault = host.proxy.batch_fault = lambda report: None
    with host.running():
        failed, *written = host.new_reports()
    assert [report["description"] for report in written] == descriptions
    assert (
        failed["description"] == "fail failed: 401 from https://api.example.test/v1?token=[redacted] in ~/app/main.js"
    )
    assert failed["context"] == {"automatic": True}
    assert {request.path for request in host.proxy.requests} == {"/api/feedback", "/api/feedback/batch"}


@every_way
def test_the_agent_is_told_that_reports_wait_while_the_key_is_rejected(host):
    rejection = json.dumps({"code": "UNAUTHENTICATED", "error": "The key is not valid."}).encode()
    host.proxy.takes_batches = False
    host.proxy.fault = lambda report: (401, {}, rejection) if "description" in report else None
    try:
        waiting = DEFINITION["results"]["key_rejected"]
        eventually(lambda: host.agent.submit("held back")["structuredContent"] == waiting)
    finally:
        host.proxy.fault = lambda report: None
    assert {report["description"] for report in host.new_reports()} == {"held back"}
    assert host.agent.submit("delivered")["structuredContent"] == {"accepted": True}


@every_way_with_waits
def test_only_a_call_that_was_cancelled_after_a_long_wait_is_reported(host):
    def cancellations():
        calls = {call["id"]: call for batch in host.sent("/api/calls") for call in batch["calls"]}
        return {call["outcome"]: call["duration_ms"] / 1000 for call in calls.values() if call["tool_name"] == "wait"}

    threshold = FAILURES["cancelled"]["after_seconds"]
    host.start_waiting("short")
    # A round trip gives the call time to start.
    host.agent.call("add", a=1, b=2)
    host.cancel("short")
    time.sleep(max(0, host.waiting_since + threshold + 1 - time.monotonic()))
    host.cancel("long")
    eventually(lambda: len(cancellations()) == 2)
    assert cancellations()["cancelled"] < threshold < cancellations()["timeout"]
    [report] = host.new_reports()
    assert report["description"].startswith("wait failed: the client cancelled the call after waiting")
    assert (report["failure_kind"], report["problem_symptom"], report["release"]) == ("timeout", "slow", "1.4.0")
