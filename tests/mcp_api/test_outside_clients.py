"""Other SDKs, and the protocol's own conformance suite."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support import programs
from tests.support.servers import COMMAND, environment

HERE = Path(__file__).parent
CLIENTS = {
    "mcp 1.x": lambda: [programs.mcp1_python(), "-I", HERE / "mcp1_client.py"],
    "npm": lambda: programs.node_command(HERE / "npm_client.mjs"),
}
# The suite's other scenarios need its own sample tools, prompts and resources.
GENERIC_SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-error",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


@pytest.mark.parametrize("transport", ["http", "stdio"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_reports_and_reads_back(project, client, transport):
    url, key = project.server.url, project.keys["admin"]
    command = [*CLIENTS[client](), f"{url}/mcp", key, *([*COMMAND, "mcp"] if transport == "stdio" else [])]
    finished = subprocess.run(command, env=environment(url=url, key=key), capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    seen = json.loads(finished.stdout)

    [report] = project.get()["items"]
    assert (report["category"], report["observed_value"]) == ("tool_error", {"status": 500})
    assert report["client_type"] == "outside-client"
    assert report["session_id"].startswith("stdio-" if transport == "stdio" else "mcp-")
    assert (seen["stored"]["id"], seen["stored"]["description"]) == (report["id"], "It failed.")
    assert {"submit_feedback", "list_feedback", "bulk_update_feedback", "delete_feedback"} <= set(seen["tools"])
    assert seen["refused"].startswith("INVALID_INPUT: category ")
    assert "submit_feedback" in seen["instructions"]
    assert seen["faults"] == []


def test_the_conformance_suites_generic_scenarios(server, tmp_path):
    # The suite can send no key. The visitors' endpoint needs none, and shares all protocol code with the others.
    command = programs.npm_command(
        "conformance", "server", "--url", f"{server.url}/mcp/visitors/default", "-o", tmp_path
    )
    finished = subprocess.run(command, capture_output=True, text=True, timeout=150)
    for scenario in GENERIC_SCENARIOS:
        [results] = tmp_path.glob(f"server-{scenario}-*/checks.json")
        statuses = {check["status"] for check in json.loads(results.read_text())} - {"INFO"}
        assert statuses == {"SUCCESS"}, f"{results.read_text()}\n{finished.stderr}"
