"""The spans of the real instrumentations, sent by the real exporters, give the right calls and reports."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.calls.spans import calls_and_errors, reports
from tests.support import programs
from tests.support.servers import environment

HERE = Path(__file__).parent


def run(project, *command, **variables):
    settings = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{project.server.url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{project.keys['submit']}",
        "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
        "OTEL_RESOURCE_ATTRIBUTES": "service.version=2.1.0",
    }
    variables = environment() | settings | variables
    finished = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()


def stored(project, columns):
    return project.server.sql(f"SELECT {columns} FROM calls WHERE project_id = %s ORDER BY started_at", [project.id])


def test_the_mcp_package(project):
    run(project, sys.executable, HERE / "otel_host.py")
    assert stored(project, "tool_name, outcome") == [
        ("divide", "ok"),
        ("divide", "error"),
        ("refuse", "ok"),
        ("refuse", "mistake"),
    ]
    assert [(each["description"], each["failure_kind"], each["release"]) for each in reports(project)] == [
        ("divide failed: no error text", "error", "2.1.0"),
        ("refuse failed: Not now (JSON-RPC error -32602)", "invalid_call", "2.1.0"),
    ]


def test_a_server_with_both_the_client_and_an_exporter_reports_a_failure_once(project, tmp_path):
    own = {"BACKCHANNEL_URL": project.server.url, "BACKCHANNEL_KEY": project.keys["submit"]}
    run(project, sys.executable, HERE / "otel_host.py", "--with-client", BACKCHANNEL_SPOOL_DIR=str(tmp_path), **own)
    found = [(each["failure_kind"], each["context"].get("source")) for each in reports(project)]
    assert found == [("crash", None), ("invalid_call", None)]


def test_fastmcp_with_a_mount_and_a_proxy(project):
    run(project, programs.fastmcp_python(), HERE / "fastmcp_host.py")
    assert calls_and_errors(project) == {"mounted_buy": [4, 3], "proxied_buy": [4, 3]}
    found = reports(project)
    for tool in ("mounted_buy", "proxied_buy"):
        crash, refusal, mistake = (each for each in found if each["tool_name"] == tool)
        assert crash["description"] == f"{tool} failed: OrderCancellationError: The till is jammed"
        assert [frame["function"] for frame in crash["stack"] if frame["in_app"]] == ["buy"]
        assert [each["failure_kind"] for each in (crash, refusal, mistake)] == ["crash", "error", "invalid_call"]
    assert [each["context"]["requested_tool"] for each in found if not each["tool_name"]] == ["haggle"]
    assert "quince" not in json.dumps(found)


def test_sentry_for_node(project, tmp_path):
    (tmp_path / "node_modules").symlink_to(programs.sentry_modules())
    run(project, programs.node(), shutil.copy(HERE / "sentry" / "host.mjs", tmp_path))
    outcomes = ["ok", "mistake", "error", "mistake"]
    assert stored(project, "tool_name, client_type, release") == [("buy", "shopper", "3.0.0")] * 4
    assert sorted(outcome for (outcome,) in stored(project, "outcome")) == sorted(outcomes)
    found = reports(project)
    assert [(each["description"], each["argument_types"]) for each in found[:2]] == [
        ("buy failed: We have no {item} today", {"item": "string"}),
        ("buy failed: The till is jammed", {"item": "string"}),
    ]
    assert found[-1]["context"]["requested_tool"] == "haggle"
    assert "quince" not in json.dumps(found)


def test_the_node_sdks_spans_arrive_and_other_spans_are_dropped(project):
    trace_id = run(project, *programs.node_command(HERE / "otel_exporter.mjs"))
    columns = "tool_name, outcome, round(duration_ms), session_id, release, trace_id"
    assert stored(project, columns) == [("get_quote", "error", 250, "s1", "2.1.0", trace_id)]
