"""The reference clients and audits from npm."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.graphql_api.clients import first_error
from tests.support.programs import node_command


def command(task, project):
    script = Path(__file__).with_name("outside_clients.mjs")
    return node_command(script, task, f"{project.server.url}/graphql", project.keys["admin"])


def run(task, project):
    finished = subprocess.run(command(task, project), capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_every_graphql_http_audit_passes(reader):
    audits = run("audits", reader)
    assert [audit for audit in audits if audit["status"] != "ok"] == []
    assert len(audits) == 61


@pytest.mark.parametrize("client", ["graphql-ws", "graphql-sse"])
def test_a_reference_client_queries_submits_and_subscribes(project, client):
    seen = run(client, project)
    assert len(seen["submitted"]) == 5
    assert seen["received"] == seen["submitted"]
    assert first_error(seen["refused"]) == ("INVALID_INPUT", "after")


def test_graphql_sse_reconnects_after_a_graceful_restart(start_server, new_project):
    project = new_project(server := start_server())
    with subprocess.Popen(command("follow", project), stdout=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout.readline() == "false\n"
            assert server.stop() == 0
            server.start()
            assert client.stdout.readline() == "true\n"
            report = project.submit()
            assert json.loads(client.stdout.readline()) == report
        finally:
            client.kill()
