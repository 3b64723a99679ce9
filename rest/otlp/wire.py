"""The requests and responses of OTLP over HTTP, as protobuf or JSON."""

import gzip
import io
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from starlette.requests import Request
from starlette.responses import Response

from domain.calls.intake import CallReceipt
from domain.common.errors import InvalidInput, TooLarge
from domain.feedback.repairs import storable
from transport.responses import HTTP_STATUS, error_headers, report_error

MAX_DECOMPRESSED_BYTES = 4 * 2**20
MAX_SPANS = 20_000
PROTOBUF = "application/x-protobuf"
JSON = "application/json"
# OTLP writes these ids in hex, where protobuf's own JSON has base64.
_HEX_IDS = {"traceId": 32, "spanId": 16}


class _UnsupportedMedia(InvalidInput):
    pass


# The outer levels of a JSON request. Its spans are converted one at a time, since `json_format` is slow.
class _ScopeSpans(msgspec.Struct):
    spans: list[dict[str, Any]] | None = None


class _ResourceSpans(msgspec.Struct, rename="camel"):
    resource: dict[str, Any] | None = None
    scope_spans: list[_ScopeSpans] | None = None


class _Export(msgspec.Struct, rename="camel"):
    resource_spans: list[_ResourceSpans] | None = None


def read_spans(body: bytes, request: Request) -> Iterator[Resource | Span]:
    """Decode lazily, yielding each resource and then its spans."""
    decode = {PROTOBUF: _from_protobuf, JSON: _from_json}.get(_media_type(request))
    if decode is None:
        raise _UnsupportedMedia(f"The Content-Type must be {PROTOBUF} or {JSON}.")
    try:
        for count, item in enumerate(decode(_decompress(body, request))):
            if count > MAX_SPANS:
                raise TooLarge(f"A request may hold {MAX_SPANS:,} spans at most.")
            yield item
    except (DecodeError, json_format.ParseError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"The body is not an OTLP trace request: {str(error)[:200]}") from None


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _decompress(body: bytes, request: Request) -> bytes:
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if encoding in ("", "identity"):
        return body
    if encoding != "gzip":
        raise _UnsupportedMedia("The Content-Encoding must be gzip, or absent.")
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_DECOMPRESSED_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"The body is not valid gzip: {error}") from None
    if len(body) > MAX_DECOMPRESSED_BYTES:
        raise TooLarge(f"A request body may be {MAX_DECOMPRESSED_BYTES // 2**20} MiB at most once it is decompressed.")
    return body


def _from_protobuf(body: bytes) -> Iterator[Resource | Span]:
    for group in service.ExportTraceServiceRequest.FromString(body).resource_spans:
        yield group.resource
        for scope in group.scope_spans:
            yield from scope.spans


def _from_json(body: bytes) -> Iterator[Resource | Span]:
    for group in msgspec.json.decode(body, type=_Export).resource_spans or ():
        yield json_format.ParseDict(group.resource or {}, Resource(), ignore_unknown_fields=True)
        for scope in group.scope_spans or ():
            for span in scope.spans or ():
                for name, digits in _HEX_IDS.items():
                    if len(span.get(name) or "") == digits:
                        span[name] = b64encode(bytes.fromhex(span[name])).decode()
                yield json_format.ParseDict(span, Span(), ignore_unknown_fields=True)


def success(receipt: CallReceipt, request: Request) -> Response:
    answer = service.ExportTraceServiceResponse()
    if receipt.refused:
        answer.partial_success.rejected_spans = len(receipt.refused)
        answer.partial_success.error_message = f"A tools/call span was refused: {receipt.refused[0].error}"
    return _respond(answer, request, 200)


def failure(error: Exception, request: Request) -> Response:
    """Answer with a `Status`. Exporters retry after 429 and 503, and drop the request after the other statuses."""
    shown = report_error(error)
    status = 415 if isinstance(shown, _UnsupportedMedia) else HTTP_STATUS[shown.code]
    return _respond(Status(message=storable(f"{shown.code}: {shown.message}")), request, status, error_headers(shown))


def _respond(message: Message, request: Request, status: int, headers: Mapping[str, str] | None = None) -> Response:
    if _media_type(request) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return Response(json_format.MessageToJson(message, indent=None), status, headers, JSON)
