"""Spans to send, and the ways to send them."""

import gzip
import json
import time
from base64 import b64encode
from uuid import uuid4

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from rest.otlp.wire import JSON, PROTOBUF

INTERNAL, SERVER, CLIENT = 1, 2, 3


def value(given):
    if isinstance(given, dict):
        return {"kvlistValue": {"values": pairs(given)}}
    if isinstance(given, list):
        return {"arrayValue": {"values": list(map(value, given))}}
    return {"boolValue" if isinstance(given, bool) else "intValue" if isinstance(given, int) else "stringValue": given}


def pairs(attributes):
    return [{"key": key, "value": value(each)} for key, each in attributes.items()]


def span(tool="buy", attributes=None, *, parent=None, seconds=0.02, ended_ago=1.0, **fields):
    end = time.time_ns() - int(ended_ago * 1e9)
    return {
        "traceId": parent["traceId"] if parent else uuid4().hex,
        "spanId": uuid4().hex[16:],
        "parentSpanId": parent["spanId"] if parent else "",
        "name": f"tools/call {tool}",
        "kind": SERVER,
        "startTimeUnixNano": str(end - int(seconds * 1e9)),
        "endTimeUnixNano": end,
        "attributes": pairs({"mcp.method.name": "tools/call"} | (attributes or {})),
    } | fields


def failed(message="The shop is closed", attributes=None, exception=None, **fields):
    events = [{"name": "exception", "attributes": pairs(exception)}] if exception else []
    return span(attributes=attributes, status={"code": 2, "message": message}, events=events, **fields)


def request(spans, resource=None):
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource or {})}, "scopeSpans": [{"spans": spans}]}]}


def encoded(spans, media_type=JSON, resource=None):
    if media_type == JSON:
        return json.dumps(request(spans, resource)).encode()
    ids = ("traceId", "spanId", "parentSpanId")
    spans = [each | {name: b64encode(bytes.fromhex(each[name])).decode() for name in ids} for each in spans]
    return json_format.ParseDict(request(spans, resource), ExportTraceServiceRequest()).SerializeToString()


def post(project, body, media_type=JSON, *, compressed=False, **options):
    headers = (
        {"Content-Type": media_type} | project.auth("submit") | ({"Content-Encoding": "gzip"} if compressed else {})
    )
    content = gzip.compress(body, 1) if compressed else body
    return project.http.post("/v1/traces", content=content, headers=headers, params=options)


def export(project, spans, media_type=JSON, resource=None, **options):
    response = post(project, encoded(spans, media_type, resource), media_type, **options)
    assert (response.status_code, response.content) == (200, b"" if media_type == PROTOBUF else b"{}")


def calls_and_errors(project):
    tools = project.http.get("/api/calls/health").json()["items"]
    return {tool["tool_name"]: [tool["calls"], tool["errors"]] for tool in tools if tool["calls"]}


def reports(project):
    return project.get(per_page=100)["items"][::-1]
