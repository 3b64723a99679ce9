"""`/v1/traces` takes the real OpenTelemetry SDKs' spans, and refuses in OTLP's own terms."""

import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status

from rest.otlp.wire import JSON, MAX_DECOMPRESSED_BYTES, MAX_SPANS, PROTOBUF
from tests.support import programs
from tests.support.servers import environment

HERE = Path(__file__).parent


def export(project, command):
    settings = {
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{project.server.url}/v1/traces",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": f"Authorization=Bearer%20{project.keys['submit']}",
        "OTEL_EXPORTER_OTLP_TRACES_COMPRESSION": "gzip",
        "OTEL_RESOURCE_ATTRIBUTES": "service.version=2.1.0",
    }
    finished = subprocess.run(command, env=environment() | settings, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()


def stored(project, columns):
    return project.server.sql(f"SELECT {columns} FROM calls WHERE project_id = %s ORDER BY started_at", [project.id])


def test_the_python_sdks_own_mcp_spans_arrive(project):
    export(project, [sys.executable, HERE / "otel_host.py"])
    assert stored(project, "tool_name, outcome, release") == [("divide", "ok", "2.1.0"), ("divide", "error", "2.1.0")]


def test_the_node_sdks_spans_arrive_and_other_spans_are_dropped(project):
    trace_id = export(project, programs.node_command(HERE / "otel_exporter.mjs"))
    columns = "tool_name, outcome, round(duration_ms), session_id, release, trace_id"
    assert stored(project, columns) == [("get_quote", "error", 250, "s1", "2.1.0", trace_id)]


def span(number, name="tools/call search", **attributes):
    start = time.time_ns() - 10**9
    given = {"mcp.method.name": "tools/call"} | attributes
    return {
        "traceId": "AB" * 16,
        "spanId": f"{number:016x}",
        "name": name,
        "kind": 2,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": start + 10**6,
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in given.items()],
        "aFieldOfLaterVersions": {},
    }


def request(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


def test_a_bad_span_is_a_partial_success_and_a_retry_counts_nothing(project):
    valid = [span(1), span(2, **{"error.type": "tool_error"}), span(3, **{"error.type": "CancelledError"})]
    body = request(*valid, span(4, name="tools/call"))
    for _ in range(2):
        response = project.http.post("/v1/traces", content=body, headers={"Content-Type": f"{JSON}; charset=utf-8"})
        partial = response.json()["partialSuccess"]
        assert (response.status_code, partial["rejectedSpans"]) == (200, "1")
        assert "tool_name is required" in partial["errorMessage"]
    expected = [("search", outcome, "ab" * 16) for outcome in ("ok", "error", "cancelled")]
    assert stored(project, "tool_name, outcome, trace_id") == expected


@pytest.mark.parametrize(("media_type", "empty"), [(PROTOBUF, b""), (JSON, b"{}")])
def test_full_success_is_an_empty_message(project, media_type, empty):
    response = project.http.post("/v1/traces", content=empty, headers={"Content-Type": media_type})
    assert (response.status_code, response.headers["content-type"], response.content) == (200, media_type, empty)


GZIP = {"Content-Encoding": "gzip"}
REFUSALS = {
    "not protobuf": (PROTOBUF, b"\xff\xff\xff", {}, 400, "not an OTLP"),
    "not JSON": (JSON, b"{", {}, 400, "not an OTLP"),
    "wrong shape": (JSON, b'{"resourceSpans": 5}', {}, 400, "resourceSpans"),
    "wrong field": (JSON, request(span(1), span(2) | {"attributes": [5]}), {}, 400, "not an OTLP"),
    "wrong id": (JSON, request(span(1) | {"traceId": 5}), {}, 400, "not an OTLP"),
    "not gzip": (PROTOBUF, b"plain", GZIP, 400, "gzip"),
    "cut short": (JSON, gzip.compress(request(span(1)))[:-9], GZIP, 400, "gzip"),
    "oversized": (PROTOBUF, bytes(2**20 + 1), {}, 413, "1 MiB"),
    "over-compressed": (PROTOBUF, gzip.compress(bytes(MAX_DECOMPRESSED_BYTES + 1)), GZIP, 413, "decompressed"),
    "too many spans": (JSON, request(*[{}] * (MAX_SPANS + 1)), {}, 413, "spans at most"),
    "other encoding": (PROTOBUF, b"", {"Content-Encoding": "br"}, 415, "Content-Encoding"),
    "other type": ("text/plain", b"", {}, 415, "Content-Type"),
    "wrong key": (PROTOBUF, b"", {"Authorization": "Bearer wrong"}, 401, "key"),
}


@pytest.mark.parametrize(("media_type", "body", "headers", "status", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_a_status_in_the_requests_encoding(project, media_type, body, headers, status, cause):
    response = project.http.post("/v1/traces", content=body, headers={"Content-Type": media_type} | headers)
    assert response.status_code == status
    assert response.headers["content-type"] == (PROTOBUF if media_type == PROTOBUF else JSON)
    if media_type == PROTOBUF:
        assert cause in Status.FromString(response.content).message
    else:
        assert cause in json_format.Parse(response.content, Status()).message
    assert stored(project, "id") == []
