"""Turn spans into calls, by OpenTelemetry's semantic conventions for MCP."""

from collections.abc import AsyncIterator, Iterable
from typing import Any

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from domain.calls.intake import CallOutcome
from domain.common.times import from_microseconds
from resolvers.runtime.pacing import paced

_METHOD = "tools/call"


async def tool_calls(decoded: Iterable[Resource | Span]) -> AsyncIterator[dict[str, Any]]:
    """Yield the fields of a call for each server span of a tool call."""
    resource: dict[str, Any] = {}
    async for item in paced(decoded):
        if isinstance(item, Resource):
            resource = _attributes(item)
        elif item.kind == Span.SPAN_KIND_SERVER and (attributes := _attributes(item)).get("mcp.method.name") == _METHOD:
            yield _as_call(item, resource | attributes)


def _attributes(item: Resource | Span) -> dict[str, Any]:
    kinds = ((each, each.value.WhichOneof("value")) for each in item.attributes)
    return {each.key: getattr(each.value, kind) for each, kind in kinds if kind in ("string_value", "int_value")}


def _as_call(span: Span, attributes: dict[str, Any]) -> dict[str, Any]:
    trace_id = span.trace_id.hex() if any(span.trace_id) else None
    has_ids = trace_id and any(span.span_id)
    # The conventions name a span "{method} {tool}".
    method, _, named_tool = span.name.partition(" ")
    return {
        # Ids that start with the time are adjacent in the index.
        "id": f"{span.start_time_unix_nano // 10**6:x}-{trace_id}-{span.span_id.hex()}" if has_ids else None,
        "tool_name": attributes.get("gen_ai.tool.name") or (named_tool if method == _METHOD else None),
        "started_at": from_microseconds(span.start_time_unix_nano // 1000),
        "duration_ms": (span.end_time_unix_nano - span.start_time_unix_nano) / 1e6,
        "outcome": _outcome(span, str(attributes.get("error.type", ""))),
        "session_id": attributes.get("mcp.session.id") or attributes.get("session.id"),
        "client_type": attributes.get("mcp.client.name"),
        "release": attributes.get("service.version"),
        "trace_id": trace_id,
    }


def _outcome(span: Span, error_type: str) -> CallOutcome:
    # The conventions have no value for a cancellation, so it shows as an exception's name, such as CancelledError.
    if "cancel" in error_type.lower():
        return CallOutcome.CANCELLED
    return CallOutcome.ERROR if error_type or span.status.code == Status.STATUS_CODE_ERROR else CallOutcome.OK
