"""What only the npm package has to get right. test_conformance.py and test_wrap.py cover what it shares."""

import json
import random
import string
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import backchannel_client
from backchannel_client.redaction import redact_json
from tests.client import packages
from tests.support import programs
from tests.support.projects import Project

IMPORTS = 'import { flush, instrument, report } from "backchannel-client";\n'
# A server of SDK 1 and its client, in one process.
CONNECTED = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";

const server = new McpServer({ name: "store", version: "1.4.0" });
const client = new Client({ name: "test-agent", version: "1" });
const [clientEnd, serverEnd] = InMemoryTransport.createLinkedPair();
"""


def run_node(script, environment=None, *, stdin=None, cwd=None):
    """Run an ES module beside the installed package. Return what it prints as JSON, and its stderr."""
    done = subprocess.run(
        [programs.node(), "--input-type=module", "--eval", IMPORTS + script],
        cwd=cwd or packages.npm_project(),
        env=environment,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout or "null"), done.stderr


@pytest.mark.slow
@pytest.mark.packaging
def test_it_installs_from_a_path_in_a_fresh_clone_for_esm_commonjs_and_typescript(tmp_path):
    clone, project = packages.copy_clients(tmp_path / "clone"), tmp_path / "project"
    project.mkdir()
    (project / "package.json").write_text("{}")
    compiler = json.loads((clone / "client-js/package.json").read_text())["devDependencies"]["typescript"]
    programs.npm("install", clone / "client-js", f"typescript@{compiler}", cwd=project)
    same = """
        import { createRequire } from "node:module";
        console.log(createRequire(`${process.cwd()}/`)("backchannel-client").instrument === instrument);
    """
    assert run_node(same, cwd=project)[0] is True
    wrap = [project / "node_modules/.bin/backchannel-wrap", "--help"]
    assert "--count-calls" in subprocess.run(wrap, capture_output=True, text=True, check=True).stdout

    (tmp_path / "node_modules").symlink_to(packages.npm_project().parent / "node_modules")
    (project / "typed.mts").write_text("""
        import { Server as Low1 } from "@modelcontextprotocol/sdk/server/index.js";
        import { McpServer as High1 } from "@modelcontextprotocol/sdk/server/mcp.js";
        import { McpServer as High2, Server as Low2 } from "@modelcontextprotocol/server";
        import { instrument, type Report } from "backchannel-client";

        const info = { name: "store", version: "1" };
        const beforeSend = (report: Report) => ({ ...report, severity: "low" });
        export const servers: [Low1, High1, Low2, High2] = [
            instrument(new Low1(info)),
            instrument(new High1(info), { countCalls: true }),
            instrument(new Low2(info), { ignore: ["sold out", /not found/] }),
            instrument(new High2(info), { beforeSend }),
        ];
        // @ts-expect-error
        instrument(new High2(info), { count_calls: true });
    """)
    tsc = [programs.node(), "node_modules/.bin/tsc", "--strict", "--noEmit", "--skipLibCheck", "--module", "node20"]
    checked = subprocess.run([*tsc, "typed.mts"], cwd=project, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


def test_credentials_are_removed_exactly_as_in_python(backend, proxy):
    chance = random.Random(15)
    fillings = {
        "<TOKEN>": chance.randbytes(16).hex(),
        "<WORD>": "".join(chance.choices(string.ascii_letters, k=14)),
        "<PEM_HEADER>": "-----BEGIN RSA " + "PRIVATE KEY-----",
    }
    text = Path(programs.TESTS, "support/redaction.jsonl").read_text()
    for placeholder, filling in fillings.items():
        text = text.replace(placeholder, filling)
    cases = [json.loads(line) for line in text.splitlines()]
    script = """
        import { json } from "node:stream/consumers";
        for (const { fields } of await json(process.stdin)) report("observation", "a case", { observedValue: fields });
    """
    run_node(script, backend.environment(url=proxy.url) | {"HOME": "/"}, stdin=json.dumps(cases))
    for case, file in zip(cases, backend.spooled(), strict=True):
        spooled = json.loads(file.read_text())["observed_value"]
        assert spooled == redact_json(case["fields"])
        assert (spooled == case["fields"]) == (case["result"] == "unchanged"), case


def test_report_takes_any_value_never_throws_and_is_sent_at_exit(backend):
    script = """
        const loop = {};
        loop.self = loop;
        const values = { big: 2n ** 70n, when: new Date(0), tags: new Set(["a"]), ratio: NaN, cause: new Error("no") };
        console.log(JSON.stringify([
            report("bug", "x"),
            report("observation", "x", { loop }),
            report("observation", "x", null),
            report("sync_delay", new RangeError("too old"), { toolName: "quote", ...values }),
        ]));
    """
    queued, stderr = run_node(script, backend.environment())
    assert queued == [False, False, False, True]
    assert "category must be one of" in stderr
    assert "contains itself" in stderr
    # A busy machine can need more than the time that an exit allows.
    run_node("await flush(60)", backend.environment())
    [stored] = backend.reports()
    assert (stored["description"], stored["tool_name"]) == ("RangeError: too old", "quote")
    assert stored["context"] == {
        "big": 2**70,
        "when": "1970-01-01T00:00:00.000Z",
        "tags": ["a"],
        "ratio": "NaN",
        "cause": "Error: no",
    }


@pytest.mark.parametrize("lacking", ["a disk", "Node's modules"])
def test_reports_wait_in_memory_until_a_flush(lacking, backend, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "bare.cjs").write_text("delete process.getBuiltinModule;")
    environment = backend.environment(spool_dir=tmp_path / "file")
    if lacking != "a disk":
        environment = backend.environment() | {"NODE_OPTIONS": f"--require {tmp_path / 'bare.cjs'}"}
    script = 'console.log(report("observation", "kept") && (await flush(60))); process.exit();'
    sent, stderr = run_node(script, environment)
    assert sent is True
    assert ("cannot write" in stderr) == (lacking == "a disk")
    assert [report["description"] for report in backend.reports()] == ["kept"]
    assert not backend.spool.exists()


def test_a_hanging_backchannel_does_not_keep_the_process_alive(backend, proxy):
    released = threading.Event()
    proxy.fault = lambda report: released.wait(60) and None
    proxy.open()
    script = """
        report("observation", "waiting");
        const started = performance.now();
        process.on("exit", () => console.log(performance.now() - started));
    """
    try:
        waited_ms, _ = run_node(script, backend.environment(url=proxy.url))
    finally:
        released.set()
    # The request's own time-out is 10 seconds.
    assert waited_ms < 8000
    assert len(backend.spooled()) == len(proxy.requests) == 1


def test_a_refused_report_is_dropped_a_failing_one_blocks_no_other_and_retry_after_is_followed(backend, proxy):
    answers = {
        "refused": [(400, {}, b'{"code": "INVALID_INPUT", "error": "no"}')],
        "failing": [(500, {}, b"oh"), (200, {}, b"<html>Sign in to this network</html>")],
        "limited": [(429, {"Retry-After": "1"}, b"{}")],
    }
    proxy.takes_batches = False
    proxy.fault = lambda report: (answers[report["description"]] or [None]).pop(0)
    proxy.open()
    script = """
        for (const description of ["refused", "failing", "limited"]) report("observation", description);
        while (!(await flush(60)));
    """
    _, stderr = run_node(script, backend.environment(url=proxy.url))
    order = [request.report["description"] for request in proxy.requests]
    assert order == ["refused", "failing", "limited", "limited", "failing", "failing"]
    assert proxy.requests[3].at - proxy.requests[2].at >= 1
    assert [report["description"] for report in backend.reports()] == ["failing", "limited"]
    assert (stderr.count("now dropped"), stderr.count("is not taking")) == (1, 1)


@pytest.mark.parametrize("language", ["Python", "Node"])
def test_a_spool_is_emptied_in_batches_and_a_report_that_is_refused_goes_alone(language, backend, proxy):
    environment = backend.environment(url=proxy.url)
    script = """
        for (let number = 0; number < 60; number++) {
            report("observation", `${number}`, { observed_value: number === 7 ? Array(1000).fill(1e308) : null });
        }
        process.exit();
    """
    run_node(script, environment)
    proxy.open()
    if language == "Node":
        run_node("await flush(60)", environment)
    else:
        flush = "import backchannel_client; backchannel_client.flush(60)"
        subprocess.run([sys.executable, "-c", flush], env=environment, check=True, timeout=90)
    assert [len(request.report.get("reports", [None])) for request in proxy.requests] == [50, 1, 10]
    assert [int(report["description"]) for report in backend.reports()] == [*range(7), *range(8, 60)]
    assert backend.spooled() == []


def test_either_client_sends_what_the_other_spooled(backend, proxy):
    environment = backend.environment(url=proxy.url)
    run_node('report("observation", "from Node")', environment)
    assert backchannel_client.report("observation", "from Python", url=proxy.url, key=backend.submit_key)
    assert len({file.parent for file in backend.spooled()}) == 1
    proxy.open()
    assert [report["description"] for report in backend.await_reports(2)] == ["from Node", "from Python"]


def test_reports_made_under_a_rejected_key_go_with_the_next_key(backend):
    sent, stderr = run_node('report("observation", "kept"); console.log(await flush(60))', backend.environment(key="x"))
    assert sent is False
    assert "HTTP 401" in stderr
    assert run_node("console.log(await flush(60))", backend.environment())[0] is True
    assert [report["description"] for report in backend.reports()] == ["kept"]


def test_a_connected_server_without_tools_can_be_instrumented_and_twice_is_once(backend):
    script = """
        await server.connect(serverEnd);
        instrument(instrument(server));
        await client.connect(clientEnd);
        const { tools } = await client.listTools();
        const refusals = [
            [{}],
            [new McpServer({}), { ignore: "" }],
            [new McpServer({}), { fields: { category: "" } }],
        ];
        const messages = refusals.map((given) => {
            try { instrument(...given); } catch (error) { return error.message; }
        });
        console.log(JSON.stringify([tools.map((tool) => tool.name), client.getServerCapabilities(), messages]));
    """
    (tools, capabilities, messages), _ = run_node(CONNECTED + script, backend.environment())
    assert (tools, capabilities) == (["submit_feedback", "get_diagnostics"], {"tools": {}})
    assert "an McpServer or a Server" in messages[0]
    assert "empty text" in messages[1]
    assert "already part of submit_feedback" in messages[2]


def test_asking_a_reused_stateless_server_for_its_version_leaves_its_client_as_it_was(backend):
    script = """
        import { WebStandardStreamableHTTPServerTransport as Transport }
            from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";

        async function post(method, params) {
            const transport = new Transport({ enableJsonResponse: true });
            await server.connect(transport);
            const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
            const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
            await transport.handleRequest(new Request("http://localhost/mcp", { method: "POST", headers, body }));
            await server.close();
        }
        instrument(server).registerTool("order", {}, () => Promise.reject(new Error("lost")));
        const clientInfo = { name: "test-agent", version: "1" };
        await post("initialize", { protocolVersion: "2025-11-25", capabilities: { sampling: {} }, clientInfo });
        await post("tools/call", { name: "order" });
        await flush(60);
        console.log(JSON.stringify([server.server.getClientVersion().name, server.server.getClientCapabilities()]));
    """
    assert run_node(CONNECTED + script, backend.environment())[0] == ["test-agent", {"sampling": {}}]
    assert [(report["description"], report["release"]) for report in backend.reports()] == [
        ("order failed: lost", "1.4.0")
    ]


def test_an_exception_is_a_crash_unless_the_tool_meant_it_or_passed_on_a_refusal(backend):
    script = """
        import { readFile } from "node:fs/promises";
        import { z } from "zod";

        instrument(server).registerTool("read", { inputSchema: { path: z.string() } }, ({ path }) => {
            if (path === "locked") throw new Error("Not signed in");
            if (path.startsWith(".")) throw new Error(`${path} is hidden`);
            return path.includes("/") ? readFile(path) : BigInt(path);
        });
        await server.connect(serverEnd);
        await client.connect(clientEnd);
        for (const path of ["locked", ".plans", "no/such.txt", "seven"]) {
            await client.callTool({ name: "read", arguments: { path } });
        }
        await flush(60);
    """
    run_node(CONNECTED + script, backend.environment())
    assert [(report["failure_kind"], report["description"], bool(report["stack"])) for report in backend.reports()] == [
        ("error", "read failed: Not signed in", True),
        ("rejected_input", "read failed: {path} is hidden", False),
        ("rejected_input", "read failed: ENOENT: no such file or directory, open '{path}'", False),
        ("crash", "read failed: SyntaxError: Cannot convert {path} to a BigInt", True),
    ]


@pytest.mark.parametrize("language", ["Python", "Node"])
def test_what_waits_under_an_earlier_key_is_sent_if_that_key_was_the_projects(language, backend, proxy, server):
    with Project(server).http as elsewhere:
        keys = {"ours": backend.admin_key, "another project's": elsewhere.headers["Authorization"].split()[1]}
    for description, key in keys.items():
        run_node(f'report("observation", "{description}"); process.exit()', backend.environment(url=proxy.url, key=key))
    proxy.open()
    if language == "Node":
        run_node("await flush(60)", backend.environment(url=proxy.url))
    else:
        flush = "import backchannel_client; backchannel_client.flush(60)"
        subprocess.run([sys.executable, "-c", flush], env=backend.environment(url=proxy.url), check=True, timeout=90)
    assert ([report["description"] for report in backend.reports()], len(backend.spooled())) == (["ours"], 1)


def test_repeats_are_limited_across_servers_and_calls_are_spooled_apart_at_exit(backend, proxy):
    script = """
        for (let number = 0; number < 70; number++) {
            %s
            server.registerTool("order", {}, () => Promise.reject(new Error(`order ${number} is lost`)));
            await instrument(server, { countCalls: true }).connect(serverEnd);
            await client.connect(clientEnd);
            await client.callTool({ name: "order" });
        }
        process.exit();
    """
    imports, setup = CONNECTED.split("\n\n")
    run_node(imports + script % setup, backend.environment(url=proxy.url))
    batches = [json.loads(file.read_text()) for file in backend.spooled() if file.parent.name == "calls"]
    assert sum(len(batch["calls"]) for batch in batches) == 70
    reports = [json.loads(file.read_text()) for file in backend.spooled() if file.parent.name != "calls"]
    assert [report["context"].get("skipped_repeats") for report in reports] == [None] * 60 + [9]
