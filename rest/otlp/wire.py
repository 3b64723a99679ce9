"""The requests and responses of OTLP over HTTP, as protobuf or JSON."""

from collections.abc import Callable, Iterator, Mapping

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.requests import Request
from starlette.responses import Response

from domain.calls.spans import Span
from domain.common.errors import InvalidInput
from domain.feedback.repairs import storable
from resolvers.calls.spans import SpanReceipt, submit_spans
from resolvers.context import Context
from resolvers.runtime.pacing import paced
from rest.otlp import from_json, from_protobuf
from rest.otlp.bodies import body_in_turn
from transport.responses import HTTP_STATUS, error_headers, report_error

PROTOBUF = "application/x-protobuf"
JSON = "application/json"

_Decoder = Callable[[bytes], Iterator[Span | None]]
_DECODERS: dict[str, _Decoder] = {PROTOBUF: from_protobuf.read_spans, JSON: from_json.read_spans}


class _UnsupportedMedia(InvalidInput):
    pass


async def export(ctx: Context, request: Request, *, with_reports: bool) -> Response:
    if (decode := _DECODERS.get(_media_type(request))) is None:
        raise _UnsupportedMedia(f"The Content-Type must be {PROTOBUF} or {JSON}.")
    if (encoding := request.headers.get("content-encoding", "").strip().lower()) not in ("", "identity", "gzip"):
        raise _UnsupportedMedia("The Content-Encoding must be gzip, or absent.")
    async with body_in_turn(request, ctx.services.span_intake, is_gzip=encoding == "gzip") as body:
        return _success(await submit_spans(ctx, paced(_read_spans(decode, body)), with_reports=with_reports), request)


def _read_spans(decode: _Decoder, body: bytes) -> Iterator[Span | None]:
    try:
        yield from decode(body)
    except (DecodeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"The body is not an OTLP trace request: {str(error)[:200]}") from None


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _success(receipt: SpanReceipt, request: Request) -> Response:
    answer = ExportTraceServiceResponse()
    if receipt.refused:
        answer.partial_success.rejected_spans = receipt.refused
        answer.partial_success.error_message = f"A tools/call span was refused: {receipt.first_error}"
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
