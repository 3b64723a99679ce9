"""How the gateways, in Python and in the npm package, forward lines, signals and exit statuses."""

import json
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.client import packages
from tests.client.stdio_client import WRAP, StdioClient, host
from tests.support.servers import eventually


@pytest.fixture(params=["python", "npm"])
def wrap(request):
    return WRAP if request.param == "python" else packages.npm_wrap()


def wrapped(wrap, script):
    return [*wrap, "--", sys.executable, "-c", script]


def left_for(backend, wrap):
    """Return the reports of a gateway that has exited. On a busy machine, some may have had to wait for the next."""
    with StdioClient([*wrap, "--", "cat"], backend.environment()):
        backend.await_empty_spool()
    return backend.reports()


def test_lines_pass_byte_for_byte_both_ways(wrap, backend):
    lines = [
        b'{"id": 1, "method": "tools/call", "params": {"name": "keeps an answer awaited"}}\n',
        b"Listening on stdio...\r\n",
        b"\n",
        b"\xff\xfe not UTF-8\n",
        b'{ "id":2,   "result": {"exact": 0.10000000000000000001, "half": "\\ud83d"} }\n',
        b'{"id": [1], "method": "tools/call", "params": 3}\n',
        b'{"id": 3, "method": ["tools/list"]}\n',
        b'[{"id": 4, "method": "ping"}]\n',
        b"[" * 100_000 + b"\n",
        b'{"id": 1, "result": {"content": "' + b"x" * 20_000_000 + b'"}}\n',
        b"no end of line",
    ]
    done = subprocess.run([*wrap, "--", "cat"], input=b"".join(lines), env=backend.environment(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.splitlines(keepends=True) == lines


def test_arguments_stderr_and_status_pass_but_the_key_does_not(wrap, backend):
    script = "import os, sys; print(sys.argv[1:], 'BACKCHANNEL_KEY' in os.environ); sys.stderr.write('oh'); sys.exit(7)"
    with StdioClient([*wrapped(wrap, script), "--help", "--", "a b"], backend.environment()) as agent:
        assert agent.process.wait(30) == 7
        assert agent.read() == b"['--help', '--', 'a b'] False\n"
        assert agent.stderr == "oh"


@pytest.mark.parametrize(("handler", "status"), [("lambda *_: sys.exit(5)", 5), ("signal.SIG_DFL", -signal.SIGTERM)])
def test_signals_are_forwarded_to_the_server(handler, status, wrap, backend):
    script = f"import signal, sys; signal.signal(signal.SIGTERM, {handler}); print(flush=True); sys.stdin.read()"
    with StdioClient(wrapped(wrap, script), backend.environment()) as agent:
        agent.read()
        agent.process.terminate()
        assert agent.process.wait(30) == status


def test_a_process_left_holding_the_pipe_does_not_keep_wrap_alive(wrap, backend):
    with StdioClient(
        [*wrap, "--", "sh", "-c", "exec 3<&0; cat <&3 & echo bye; exit 3"], backend.environment()
    ) as agent:
        assert agent.process.wait(30) == 3
        assert agent.read() == b"bye\n"


def test_a_missing_command_is_named(wrap, backend):
    with StdioClient([*wrap, "--", "no-such-server"], backend.environment()) as agent:
        assert agent.finish() == 127
        assert "no-such-server" in agent.stderr
        assert "Traceback" not in agent.stderr
    [report] = left_for(backend, wrap)
    assert report["description"] == "start-up failed: the server's command cannot be run (ENOENT)"


def test_a_clash_on_an_early_page_is_found_even_by_a_client_that_never_listed(wrap, backend):
    with StdioClient(
        [*wrap, "--release", "r7", "--", *host("plain", "submit_feedback", "b")], backend.environment()
    ) as agent:
        agent.initialize()
        assert agent.submit("for the server")["content"][0]["text"] == "the server's own submit_feedback"
        names = [tool["name"] for tool in agent.tools()]
        assert names == ["submit_feedback", "b", "backchannel_submit_feedback", "get_diagnostics"]
        agent.submit("for us", tool="backchannel_submit_feedback")
        [report] = backend.await_reports(1)
    assert (report["description"], report["release"]) == ("for us", "r7")


def test_the_environment_reaches_the_stored_reports_and_calls(wrap, backend, project):
    command = [*wrap, "--environment", "staging", "--count-calls", "--", *host("plain", "b")]
    with StdioClient(command, backend.environment()) as agent:
        agent.initialize()
        agent.call("b")
        agent.submit("wrong", environment="chosen by the agent")
    assert [report["environment"] for report in backend.await_reports(1)] == ["staging"]
    query = '{ toolHealth(filter: {environment: "staging"}) { toolName calls } }'
    assert eventually(lambda: project.graphql(query)["toolHealth"]) == [{"toolName": "b", "calls": 1}]


def test_a_server_without_tools_gains_ours(wrap, backend):
    with StdioClient([*wrap, "--", *host("plain")], backend.environment()) as agent:
        assert agent.initialize()["capabilities"] == {"prompts": {}, "tools": {}}
        submit, diagnostics = agent.tools()
    assert (submit["name"], diagnostics["name"]) == ("submit_feedback", "get_diagnostics")
    assert "ticker" not in submit["inputSchema"]["properties"]


def test_only_real_failures_are_reported(wrap, backend):
    with StdioClient([*wrap, "--", *host("plain", "refuse")], backend.environment()) as agent:
        agent.initialize()
        agent.call("refuse", code=-32042)
        agent.send(id="h", method="tools/call", params={"name": "hang"})
        agent.send(method="notifications/cancelled", params={"requestId": "h"})
        assert json.loads(agent.read())["error"]["message"] == "Request cancelled"
        agent.call("refuse", code=-32603)
        assert agent.request("tools/call", name="ask")["method"] == "ping"
        agent.read()
        agent.send(id="c", method="tools/call", params={"name": "crash"})
        assert agent.process.wait(30) == 9
    assert [report["description"] for report in left_for(backend, wrap)] == [
        "refuse failed: no (JSON-RPC error -32603)",
        "ask failed: asked in vain",
        "crash failed: the server exited with status 9",
    ]


# It begins with a byte order mark, answers every id as text, and has an empty cursor after its first page.
UNTIDY_SERVER = r"""
import json, sys
sys.stdout.buffer.write(b"\xef\xbb\xbf")
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"capabilities": {"tools": {}}, "serverInfo": {"name": "untidy", "version": "2"}},
        "tools/list": {"tools": [{"name": "last"}]}
        if "cursor" in request.get("params", {})
        else {"tools": [{"name": "first"}], "nextCursor": ""},
        "tools/call": {"content": [{"type": "text", "text": "no"}], "isError": True},
    }[request["method"]]
    print(json.dumps({"jsonrpc": "2.0", "id": str(request["id"]), "result": result}), flush=True)
"""


def test_an_untidy_server_still_gains_the_channel(wrap, backend):
    with StdioClient(wrapped(wrap, UNTIDY_SERVER), backend.environment()) as agent:

        def result(request_id, method, **params):
            agent.send(id=request_id, method=method, params=params)
            return json.loads(agent.read())["result"]

        assert "submit_feedback" in result(1, "initialize")["instructions"]
        for request_id in (2, 4):
            page = result(request_id, "tools/list")
            assert [tool["name"] for tool in page["tools"]] == ["first", "submit_feedback", "get_diagnostics"]
            # A client that follows the empty cursor must not get our tools twice.
            assert result(request_id + 1, "tools/list", cursor="")["tools"] == [{"name": "last"}]
        assert result(6, "tools/call", name="first")["isError"]
        [report] = backend.await_reports(1)
    assert (report["description"], report["release"]) == ("first failed: no", "2")


def test_a_server_that_ignores_its_input_and_sigterm_does_not_outlive_a_killed_wrap(wrap, backend):
    script = (
        "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); "
        "print(os.getpid(), flush=True); time.sleep(60)"
    )
    with StdioClient(wrapped(wrap, script), backend.environment()) as agent:
        server = psutil.Process(int(agent.read()))
        agent.process.kill()

        def has_ended():
            with suppress(psutil.NoSuchProcess):
                return server.status() == psutil.STATUS_ZOMBIE
            return True

        eventually(has_ended, timeout=30)


def test_a_server_that_dies_at_start_is_reported_with_its_stack(wrap, backend):
    with StdioClient(wrapped(wrap, "def configure():\n  {}['DSN']\nconfigure()"), backend.environment()) as agent:
        assert agent.finish() == 1
        assert "KeyError: 'DSN'" in agent.stderr
    [report] = left_for(backend, wrap)
    assert report["description"] == "start-up failed: KeyError: 'DSN' (the server exited with status 1)"
    assert (report["failure_kind"], report["tool_name"]) == ("crash", None)
    assert report["stack"][-1] == {"file": "<string>", "function": "configure", "line": 2, "in_app": True}


def test_a_crash_that_the_server_only_logs_has_its_stack_but_not_its_message(wrap, backend):
    with StdioClient([*wrap, "--", *host("plain", "log", "raise")], backend.environment()) as agent:
        agent.initialize()
        assert agent.call("log")["isError"]
        agent.send(id="last", method="tools/call", params={"name": "raise"})
        assert agent.process.wait(30) == 1
    logged, fatal = left_for(backend, wrap)
    assert logged["description"] == "log failed: KeyError: Error executing tool log"
    assert fatal["description"] == "raise failed: KeyError: the server exited with status 1"
    assert {(report["failure_kind"], report["stack"][-1]["function"]) for report in (logged, fatal)} == {
        ("crash", "look_up")
    }
