"""Decode the spans of a protobuf request one at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2 as trace

from domain.calls.spans import METHOD, Span, resource_of
from rest.otlp import limits

_METHOD_BYTES = METHOD.encode()
_VARINT, _LENGTH_DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_SCALARS = ("string_value", "bool_value", "int_value", "double_value")


def read_spans(body: bytes) -> Iterator[Span | None]:
    """Yield the spans, and None wherever the caller may pause. The limit on their number is checked first."""
    # Where each resource is, with its spans.
    groups: list[list[slice]] = []
    count = 0
    for fields_read, (kind, place) in enumerate(_walk(body, slice(0, len(body)), ExportTraceServiceRequest.DESCRIPTOR)):
        if kind is trace.ResourceSpans.DESCRIPTOR:
            groups.append([slice(0, 0)])
        elif kind is Resource.DESCRIPTOR:
            groups[-1][0] = place
        elif kind is trace.Span.DESCRIPTOR:
            groups[-1].append(place)
            count += 1
        if max(count, len(groups)) > limits.MAX_SPANS or fields_read > limits.MAX_FIELDS:
            raise limits.too_many_spans()
        yield None
    for resource_at, *spans_at in groups:
        yield from _check_size(body, resource_at, Resource.DESCRIPTOR)
        resource = resource_of(_attributes(Resource.FromString(body[resource_at]).attributes))
        for place in spans_at:
            yield from _check_size(body, place, trace.Span.DESCRIPTOR)
            yield _read_span(body, place, resource)


def _check_size(body: bytes, place: slice, message: Any) -> Iterator[None]:
    if place.stop - place.start > limits.LARGE_ITEM_BYTES:
        for count, _ in enumerate(_walk(body, place, message, whole=True)):
            if count > limits.MAX_FIELDS:
                raise limits.too_many_fields()
            yield None


def _walk(body: bytes, place: slice, message: Any, *, whole: bool = False) -> Iterator[tuple[Any, slice]]:
    """Yield each field's message type, if it has one, and its place. protobuf itself can only decode a whole message.

    Unless `whole`, this stops at the level of resources and spans.
    """
    position = place.start
    while position < place.stop:
        tag, start = _varint(body, position)
        kind = None
        if (wire_type := tag & 7) == _LENGTH_DELIMITED:
            length, start = _varint(body, start)
            position = start + length
            kind = (field := message.fields_by_number.get(tag >> 3)) and field.message_type
        elif wire_type == _VARINT:
            _, position = _varint(body, start)
        elif wire_type in _FIXED_SIZES:
            position = start + _FIXED_SIZES[wire_type]
        else:
            raise DecodeError(f"there is no wire type {wire_type}")
        if position > place.stop:
            raise DecodeError("a field is cut short")
        yield kind, slice(start, position)
        if kind and (whole or kind in (trace.ResourceSpans.DESCRIPTOR, trace.ScopeSpans.DESCRIPTOR)):
            yield from _walk(body, slice(start, position), kind, whole=whole)


def _varint(body: bytes, start: int) -> tuple[int, int]:
    """Return the number and the position after it."""
    number = 0
    for index, byte in enumerate(body[start : start + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    raise DecodeError("a number is cut short")


def _read_span(body: bytes, place: slice, resource: dict[str, Any]) -> Span:
    span, is_mcp = trace.Span.FromString(body[place]), body.find(_METHOD_BYTES, place.start, place.stop) >= 0
    exceptions = [event for event in span.events if event.name == "exception"] if is_mcp else []
    return Span.of(
        trace_id=span.trace_id,
        span_id=span.span_id,
        parent_id=span.parent_span_id,
        kind=span.kind,
        name=span.name,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        trace_state=span.trace_state,
        has_error_status=span.status.code == trace.Status.STATUS_CODE_ERROR,
        status_message=span.status.message,
        resource=resource,
        attributes=_attributes(span.attributes) if is_mcp else {},
        exception=_attributes(exceptions[-1].attributes) if exceptions else {},
        size=place.stop - place.start,
    )


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    if (kind := value.WhichOneof("value")) in _SCALARS:
        return getattr(value, kind)
    if kind == "array_value":
        return list(map(_value, value.array_value.values))
    return _attributes(value.kvlist_value.values) if kind == "kvlist_value" else None
