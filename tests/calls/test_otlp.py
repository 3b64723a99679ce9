"""`/v1/traces` counts each call once, takes large requests, and refuses in OTLP's own terms."""

import gzip
import json
from itertools import permutations
from pathlib import Path

import pytest
from google.protobuf import json_format
from google.rpc.status_pb2 import Status

from rest.otlp.limits import MAX_BODY_BYTES, MAX_FIELDS, MAX_SPANS
from rest.otlp.wire import JSON, PROTOBUF
from tests.calls.spans import CLIENT, INTERNAL, calls_and_errors, encoded, export, failed, pairs, post, reports, span

CASES = [json.loads(line) for line in (Path(__file__).parent / "spans.jsonl").read_text().splitlines()]
both_encodings = pytest.mark.parametrize("media_type", [JSON, PROTOBUF])


def outcomes(project):
    return dict(project.server.sql("SELECT tool_name, outcome FROM calls WHERE project_id = %s", [project.id]))


@both_encodings
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_case_is_counted(project, case, media_type):
    padding, spans = {"gen_ai.tool.call.result": "x" * case.get("result_bytes", 0)}, []
    for _ in range(case.get("copies", 1)):
        copy = []
        for each in case["spans"]:
            parent = copy[each["parent"]] if "parent" in each else None
            copy.append(span("", each["attributes"] | padding, parent=parent, name=each["name"], kind=each["kind"]))
        spans += copy
    export(project, spans, media_type, compressed=case.get("gzip", True))
    assert calls_and_errors(project) == case["calls_errors"]


@both_encodings
def test_how_a_span_ends(project, media_type):
    endings = {
        "cancelled": [{"error.type": name} for name in ("CancelledError", "System.OperationCanceledException")],
        "error": [{"error.type": name} for name in ("OrderCancellationError", "cancel_failed", "-32603", "500")],
        "ok": [{"error.type": "-32042"}, {"rpc.response.status_code": "0"}, {"mcp.tool.result.is_error": False}],
        "mistake": [{"rpc.response.status_code": "-32602"}, {"rpc.jsonrpc.error_code": -32602}],
    }
    given = {f"{outcome} {n}": each for outcome, ways in endings.items() for n, each in enumerate(ways)}
    spans = [span(name, attributes) for name, attributes in given.items()]
    spans += [span("timeout 0", {"error.type": "cancelled"}, seconds=30), failed("cancelled", tool="cancelled 9")]
    export(project, spans, media_type)
    assert outcomes(project) == {name: name.split()[0] for name in [*given, "timeout 0", "cancelled 9"]}


def test_the_callers_side_and_a_step_within_a_call_are_no_calls(project):
    export(project, [span(kind=CLIENT), span(attributes={"gen_ai.tool.name": "buy"}, kind=INTERNAL)])
    assert outcomes(project) == {}


@pytest.mark.parametrize("order", list(permutations(range(2))))
def test_a_proxied_call_counts_once_though_its_spans_arrive_apart(project, order):
    outer = span("shop_buy")
    step = span(parent=outer, name="plain", kind=INTERNAL) | {"attributes": []}
    sending = span(parent=step, kind=CLIENT)
    requests = [[sending, step, outer], [failed(parent=sending)]]
    for index in order * 2:
        export(project, requests[index])
    assert [calls for calls, _ in calls_and_errors(project).values()] == [1]
    assert len(reports(project)) == 1


def test_calls_of_one_trace_and_another_servers_tool_count_for_themselves(project):
    turn = span(kind=CLIENT)
    first, second, research = span(parent=turn), span(parent=turn), span("research", parent=turn)
    export(project, [first, research, span("plan", parent=research)])
    export(project, [second, span("search", parent=research)])
    looped = span("loop")
    export(project, [looped | {"parentSpanId": looped["spanId"]}])
    assert calls_and_errors(project) == {"buy": [2, 0], "research": [1, 0], "search": [1, 0], "loop": [1, 0]}


def test_a_bad_span_is_a_partial_success_and_a_retry_stores_nothing(project):
    cut_short = span(attributes={"note": "half \ud83d"}, aFieldOfLaterVersions={}, traceId="AB" * 16)
    body = encoded([cut_short, failed(), span(name="tools/call")])
    for _ in range(2):
        response = post(project, body, f"{JSON}; charset=utf-8")
        partial = response.json()["partialSuccess"]
        assert (response.status_code, partial["rejectedSpans"]) == (200, "1")
        assert "tool_name is required" in partial["errorMessage"]
    assert (calls_and_errors(project), len(reports(project))) == ({"buy": [2, 1]}, 1)


@both_encodings
def test_full_success_is_an_empty_message(project, media_type):
    empty = b"{}" if media_type == JSON else b""
    response = post(project, empty, media_type)
    assert (response.status_code, response.headers["content-type"], response.content) == (200, media_type, empty)


@pytest.mark.parametrize(("media_type", "compressed"), [(JSON, True), (PROTOBUF, False)])
def test_a_request_of_nearly_64_mib_is_taken(project, media_type, compressed):
    spans = [span(attributes={"gen_ai.tool.call.result": "x" * size}) for size in [2**17] * 256 + [31 * 2**20]]
    export(project, spans, media_type, compressed=compressed)
    assert calls_and_errors(project) == {"buy": [257, 0]}


def test_a_huge_resource_still_gives_its_release(project):
    resource = {f"label{n}": "x" for n in range(100_000)} | {"service.version": "7"}
    export(project, [span() for _ in range(5100)], resource=resource)
    assert project.graphql("{ releases { name calls } }")["releases"] == [{"name": "7", "calls": 5100}]


def field(number, payload):
    """Encode a protobuf field whose length takes three bytes."""
    size = len(payload)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload


GZIP = {"Content-Encoding": "gzip"}
REFUSALS = {
    "not protobuf": (PROTOBUF, lambda: b"\xff\xff\xff", {}, 400, "not an OTLP"),
    "protobuf cut short": (PROTOBUF, lambda: encoded([span()], PROTOBUF)[:-9], {}, 400, "cut short"),
    "not JSON": (JSON, lambda: b"{", {}, 400, "not an OTLP"),
    "wrong shape": (JSON, lambda: b'{"resourceSpans": 5}', {}, 400, "resourceSpans"),
    "wrong field": (JSON, lambda: encoded([span(), span() | {"attributes": [5]}]), {}, 400, "not an OTLP"),
    "wrong id": (JSON, lambda: encoded([span(traceId=5)]), {}, 400, "not an OTLP"),
    "not gzip": (PROTOBUF, lambda: b"plain", GZIP, 400, "gzip"),
    "gzip cut short": (JSON, lambda: gzip.compress(encoded([span()]))[:-9], GZIP, 400, "gzip"),
    "oversized": (PROTOBUF, lambda: bytes(MAX_BODY_BYTES + 1), {}, 413, "64 MiB"),
    "over-compressed": (PROTOBUF, lambda: gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), GZIP, 413, "decompression"),
    "too many spans": (JSON, lambda: encoded([span(), *[{}] * MAX_SPANS]), {}, 413, "spans at most"),
    "too many packed": (PROTOBUF, lambda: field(1, field(2, b"\x12\0" * (MAX_SPANS + 1))), {}, 413, "spans at most"),
    "too many fields": (JSON, lambda: encoded([span() | {"events": [{}] * MAX_FIELDS}]), {}, 413, "fields at most"),
    "other encoding": (PROTOBUF, bytes, {"Content-Encoding": "br"}, 415, "Content-Encoding"),
    "other type": ("text/plain", bytes, {}, 415, "Content-Type"),
    "wrong key": (PROTOBUF, bytes, {"Authorization": "Bearer wrong"}, 401, "key"),
}


@pytest.mark.parametrize(("media_type", "body", "headers", "status", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_a_status_in_the_requests_encoding(project, media_type, body, headers, status, cause):
    response = project.http.post("/v1/traces", content=body(), headers={"Content-Type": media_type} | headers)
    assert response.status_code == status
    assert response.headers["content-type"] == (PROTOBUF if media_type == PROTOBUF else JSON)
    if media_type == PROTOBUF:
        assert cause in Status.FromString(response.content).message
    else:
        assert cause in json_format.Parse(response.content, Status()).message
    assert outcomes(project) == {}


def test_doctor_and_the_api_say_when_no_span_is_a_tool_call(project):
    def says_so():
        by_doctor = f"project {project.name}, but none" in " ".join(
            project.server.command("doctor", check=False).stdout.split()
        )
        return by_doctor, project.graphql("{ spanArrivals { nothingCounts } }")["spanArrivals"]["nothingCounts"]

    assert project.http.get("/api/calls/spans").json()["nothing_counts"] is False
    export(project, [span(name="POST /mcp") | {"attributes": pairs({"http.route": "/mcp"})}])
    assert says_so() == (True, True)
    export(project, [span()])
    assert says_so() == (False, False)
