"""Decode the spans of a JSON request one at a time. protobuf's own JSON is slow, and has ids in base64, not hex."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from domain.calls.spans import METHOD, Span, SpanKind, resource_of
from rest.otlp import limits

T = TypeVar("T")

# JavaScript leaves half of a character behind when it cuts an attribute short.
_LONE_SURROGATE = re.compile(rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.I)
_KINDS = {f"SPAN_KIND_{kind.name}": kind for kind in SpanKind}


class _Message(msgspec.Struct, rename="camel", gc=False):
    pass


class _Value(_Message):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None


class _Array(_Message):
    values: list[_Value] | None = None


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Pairs(_Message):
    values: list[_Pair] | None = None


class _Named(_Message):
    """An event, or a resource."""

    name: str | None = None
    attributes: list[_Pair] | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Named):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    trace_state: str | None = None
    kind: int | str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    status: _Status | None = None
    events: list[_Named] | None = None


class _ScopeSpans(_Message):
    spans: list[Raw] | None = None


class _ResourceSpans(_Message):
    resource: Raw = Raw(b"null")
    scope_spans: list[_ScopeSpans] | None = None


class _Export(_Message):
    resource_spans: list[_ResourceSpans] | None = None


_allowance = ContextVar[Iterator[int]]("allowance")


class _TooMany(Exception):
    pass


class _Counted(_Message):
    """An object that is decoded only to be counted. msgspec has no limit of its own on their number."""

    def __post_init__(self) -> None:
        if next(_allowance.get(), None) is None:
            raise _TooMany


class _Outline(_Counted):
    resource_spans: "list[_Outline] | None" = None
    scope_spans: "list[_Outline] | None" = None
    spans: list[_Counted] | None = None


class _Contents(_Counted):
    attributes: "list[_Contents] | None" = None
    events: "list[_Contents] | None" = None
    value: "_Contents | None" = None
    array_value: "_Contents | None" = None
    kvlist_value: "_Contents | None" = None
    values: "list[_Contents] | None" = None


def read_spans(body: bytes) -> Iterator[Span | None]:
    """Yield the spans, and None wherever the caller may pause. The limit on their number is checked first."""
    if b"\\ud" in body or b"\\uD" in body:
        body = _LONE_SURROGATE.sub(rb"\\ufffd", body)
    # Each span may have a resource and a scope of its own.
    _check_count(body, _Outline, 3 * limits.MAX_SPANS + 1, limits.too_many_spans)
    yield None
    groups = msgspec.json.decode(body, type=_Export).resource_spans or ()
    if sum(len(scope.spans or ()) for group in groups for scope in group.scope_spans or ()) > limits.MAX_SPANS:
        raise limits.too_many_spans()
    for group in groups:
        yield None
        given = _decode(group.resource, _RESOURCE)
        resource = resource_of(_attributes(given.attributes if given else None))
        for scope in group.scope_spans or ():
            for encoded in scope.spans or ():
                yield _read_span(_decode(encoded, _SPAN), len(encoded), resource)


def _check_count(text: bytes | Raw, shape: Any, limit: int, refusal: Callable[[], Exception]) -> None:
    _allowance.set(iter(range(limit)))
    try:
        msgspec.json.decode(text, type=shape)
    except _TooMany:
        raise refusal() from None


# OTLP writes 64-bit numbers as strings, which only the lax mode reads.
_RESOURCE = msgspec.json.Decoder[_Named | None](_Named | None, strict=False)
_SPAN = msgspec.json.Decoder(_Span, strict=False)


def _decode(encoded: Raw, decoder: "msgspec.json.Decoder[T]") -> T:
    if len(encoded) > limits.LARGE_ITEM_BYTES:
        # An object has two fields or so.
        _check_count(encoded, _Contents, limits.MAX_FIELDS // 2, limits.too_many_fields)
    return decoder.decode(encoded)


def _read_span(span: _Span, size: int, resource: dict[str, Any]) -> Span:
    is_mcp, status = any(pair.key == METHOD for pair in span.attributes or ()), span.status or _Status()
    exceptions = [event for event in span.events or () if event.name == "exception"] if is_mcp else []
    return Span.of(
        trace_id=_id(span.trace_id),
        span_id=_id(span.span_id),
        parent_id=_id(span.parent_span_id),
        kind=_KINDS.get(span.kind, SpanKind.CLIENT) if isinstance(span.kind, str) else span.kind or 0,
        name=span.name or "",
        start_ns=(span.start_time_unix_nano or 0) % 2**64,
        end_ns=(span.end_time_unix_nano or 0) % 2**64,
        trace_state=span.trace_state or "",
        has_error_status=status.code in (2, "STATUS_CODE_ERROR"),
        status_message=status.message or "",
        resource=resource,
        attributes=_attributes(span.attributes) if is_mcp else {},
        exception=_attributes(exceptions[-1].attributes) if exceptions else {},
        size=size,
    )


def _id(text: str | None) -> bytes:
    """Some senders write base64, as protobuf's own JSON does. Its length tells it from hex."""
    return bytes.fromhex(text) if text and len(text) in (16, 32) else b64decode(text or "")


def _attributes(pairs: Iterable[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value and _value(pair.value) for pair in pairs or ()}


def _value(value: _Value) -> Any:
    if value.string_value is not None:
        return value.string_value
    if value.array_value:
        return list(map(_value, value.array_value.values or ()))
    if value.kvlist_value:
        return _attributes(value.kvlist_value.values)
    return next((each for each in (value.bool_value, value.int_value, value.double_value) if each is not None), None)
