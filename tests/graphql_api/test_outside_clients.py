"""The reference clients and audits from npm."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.graphql_api.clients import first_error
from tests.support.programs import node_command


def run(task, project):
    script = Path(__file__).with_name("outside_clients.mjs")
    command = node_command(script, task, f"{project.server.url}/graphql", project.keys["admin"])
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120)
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
