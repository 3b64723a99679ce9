"""GraphQL over HTTP, and GraphiQL for a browser."""

import re
from functools import lru_cache
from typing import NamedTuple

from graphql import OperationType
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Receive, Scope, Send

from domain.common.errors import BackchannelError, InvalidInput
from domain.common.jsontext import dumps, loads
from resolvers.context import Services
from schema.common.internals import graphiql_page
from schema.engine.errors import OperationError
from schema.engine.http_streams import MULTIPART, SSE, Framing, HttpStream
from schema.engine.operations import Engine, Operation, Parameters
from transport.authentication import authenticate_request
from transport.bodies import read_json
from transport.responses import HTTP_STATUS, error_headers

_JSON = "application/json"
# With this media type, a request that could not run gets status 400. With plain JSON it gets 200.
_GRAPHQL_JSON = "application/graphql-response+json"
_JSON_TYPES = (_JSON, _GRAPHQL_JSON)
_SSE, _MULTIPART = "text/event-stream", "multipart/mixed"
_Q_VALUE = re.compile(r";\s*q=(\d*\.\d+|\d+)")


class _Negotiated(NamedTuple):
    json_type: str
    # The stream format for subscriptions. Other operations are streamed only if the client prefers that format.
    framing: Framing | None
    prefers_stream: bool
    prefers_html: bool

    def response(self, body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
        return Response(body, status, headers, f"{self.json_type}; charset=utf-8")

    def error_response(
        self, error: Exception, status: int | None = None, headers: dict[str, str] | None = None
    ) -> Response:
        failure = OperationError.from_exception(error)
        if isinstance(error, BackchannelError):
            headers = error_headers(error) | (headers or {})
        return self.response(dumps({"errors": failure.errors}), status or HTTP_STATUS[failure.code], headers)


@lru_cache(maxsize=64)
def _negotiate(header: str) -> _Negotiated:
    """Choose by q-value, and among equals by the client's order."""
    header = header.lower() or "*/*"
    listed = {
        entry.partition(";")[0].strip(): float(match[1]) if (match := _Q_VALUE.search(entry)) else 1.0
        for entry in header.split(",")
    }

    def quality(name: str) -> float:
        return listed.get(name, listed.get(f"{name.partition('/')[0]}/*", listed.get("*/*", 0.0)))

    json_type = max([*(name for name in listed if name in _JSON_TYPES), *_JSON_TYPES], key=quality)
    # A wildcard selects no stream. Clients also list multipart/mixed for @defer, without naming the subscription spec.
    names_spec = "subscriptionspec" in header
    streams = {_MULTIPART: MULTIPART, _SSE: SSE} if names_spec else {_SSE: SSE, _MULTIPART: MULTIPART}
    stream = max((name for name in streams if listed.get(name)), key=quality, default="")
    prefers_stream = stream == max(listed, key=quality) and (stream == _SSE or names_spec)
    prefers_html = quality("text/html") > 0 and quality("text/html") >= quality(json_type)
    return _Negotiated(json_type, streams.get(stream), prefers_stream, prefers_html)


class HttpEndpoint:
    def __init__(self, services: Services, engine: Engine) -> None:
        self._services = services
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        negotiated = _negotiate(request.headers.get("accept", ""))
        try:
            response = await self._respond(request, negotiated)
        except Exception as error:
            response = negotiated.error_response(error)
        await response(scope, receive, send)

    async def _respond(self, request: Request, negotiated: _Negotiated) -> Response | HttpStream:
        posted = request.method == "POST"
        if not posted and negotiated.prefers_html and "query" not in request.query_params:
            return HTMLResponse(graphiql_page())
        ctx = await authenticate_request(self._services, request.scope, cookie=True)
        # CSRF protection for the dashboard's cookie: a cross-site form cannot send this content type.
        if posted and request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
            return negotiated.error_response(InvalidInput(f"Send the request with Content-Type: {_JSON}."), 415)
        parameters = Parameters.parse(await read_json(request) if posted else _from_url(request))
        try:
            operation = self._engine.prepare(ctx, parameters)
        except OperationError as failure:
            if negotiated.framing and negotiated.prefers_stream:
                return HttpStream(negotiated.framing, failure)
            return negotiated.error_response(failure, 200 if negotiated.json_type == _JSON else 400)
        return await _run(operation, posted, negotiated)


async def _run(operation: Operation, posted: bool, negotiated: _Negotiated) -> Response | HttpStream:
    if operation.kind is OperationType.MUTATION and not posted:
        return negotiated.error_response(InvalidInput("Send a mutation by POST."), 405, {"Allow": "POST"})
    subscribing = operation.kind is OperationType.SUBSCRIPTION
    if negotiated.framing and (subscribing or negotiated.prefers_stream):
        return HttpStream(negotiated.framing, operation)
    if subscribing:
        problem = InvalidInput("A subscription needs a WebSocket, or Accept: text/event-stream or multipart/mixed.")
        return negotiated.error_response(problem, 200 if negotiated.json_type == _JSON else 400)
    return negotiated.response(await operation.run(), headers=None if posted else {"Cache-Control": "no-store"})


def _from_url(request: Request) -> dict[str, object]:
    given = request.query_params
    return {
        **given,
        **{name: loads(given[name]) if given[name] else None for name in ("variables", "extensions") if name in given},
    }
