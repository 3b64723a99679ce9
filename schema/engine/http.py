"""GraphQL over HTTP, and GraphiQL for a browser."""

from functools import lru_cache
from typing import NamedTuple

from graphql import OperationType
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import Receive, Scope, Send
from strawberry.http.ides import get_graphql_ide_html

from domain.common.errors import BackchannelError, InvalidInput
from domain.common.jsontext import dumps, loads
from resolvers.context import Services
from schema.engine.errors import Refused
from schema.engine.http_streams import MULTIPART, SSE, Framing, HttpStream
from schema.engine.operations import Engine, Operation, Parameters
from transport.authentication import admit
from transport.bodies import read_json
from transport.responses import HTTP_STATUS, error_headers

_JSON = "application/json"
# Under this type, a request that could not run has status 400. Under plain JSON it has 200.
_GRAPHQL_JSON = "application/graphql-response+json"


class _Accepted(NamedTuple):
    json_type: str
    # For a subscription. Clients that list a stream as a last resort still get JSON for anything else.
    framing: Framing | None
    streams_everything: bool

    def answer(self, body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
        return Response(body, status, headers, f"{self.json_type}; charset=utf-8")

    def refuse(self, error: Exception, status: int | None = None, headers: dict[str, str] | None = None) -> Response:
        refused = Refused.because(error)
        if isinstance(error, BackchannelError):
            headers = error_headers(error) | (headers or {})
        return self.answer(dumps({"errors": refused.errors}), status or HTTP_STATUS[refused.code], headers)


@lru_cache(maxsize=64)
def _accepted(header: str) -> _Accepted:
    header = header.lower()
    types = [entry.partition(";")[0].strip() for entry in header.split(",")]
    json_type = next((name for name in types if name in (_JSON, _GRAPHQL_JSON)), _JSON)
    if "multipart/mixed" in types and "subscriptionspec" in header:
        return _Accepted(json_type, MULTIPART, types[0] == "multipart/mixed")
    if "text/event-stream" in types:
        return _Accepted(json_type, SSE, types[0] == "text/event-stream")
    return _Accepted(json_type, MULTIPART if "multipart/mixed" in types else None, False)


class HttpEndpoint:
    def __init__(self, services: Services, engine: Engine) -> None:
        self._services = services
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        accepted = _accepted(request.headers.get("accept", ""))
        try:
            response = await self._respond(request, accepted)
        except Exception as error:
            response = accepted.refuse(error)
        await response(scope, receive, send)

    async def _respond(self, request: Request, accepted: _Accepted) -> Response | HttpStream:
        posted = request.method == "POST"
        if not posted and _wants_graphiql(request):
            return HTMLResponse(get_graphql_ide_html("graphiql"))
        ctx = await admit(self._services, request.scope, cookie=True)
        # A form on another site cannot send this type, which keeps it from acting with the dashboard's cookie.
        if posted and request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
            return accepted.refuse(InvalidInput(f"Send the request with Content-Type: {_JSON}."), 415)
        parameters = Parameters.parse(await read_json(request) if posted else _from_url(request))
        try:
            operation = self._engine.prepare(ctx, parameters)
        except Refused as refused:
            if accepted.framing and accepted.streams_everything:
                return HttpStream(accepted.framing, refused)
            return accepted.refuse(refused, 200 if accepted.json_type == _JSON else 400)
        return await _run(operation, posted, accepted)


async def _run(operation: Operation, posted: bool, accepted: _Accepted) -> Response | HttpStream:
    if operation.kind is OperationType.MUTATION and not posted:
        return accepted.refuse(InvalidInput("Send a mutation by POST."), 405, {"Allow": "POST"})
    subscribing = operation.kind is OperationType.SUBSCRIPTION
    if accepted.framing and (subscribing or accepted.streams_everything):
        return HttpStream(accepted.framing, operation)
    if subscribing:
        problem = InvalidInput("A subscription needs a WebSocket, or Accept: text/event-stream or multipart/mixed.")
        return accepted.refuse(problem, 200 if accepted.json_type == _JSON else 400)
    return accepted.answer(await operation.run(), headers=None if posted else {"Cache-Control": "no-store"})


def _wants_graphiql(request: Request) -> bool:
    accept = request.headers.get("accept", "*/*")
    return "query" not in request.query_params and ("text/html" in accept or "*/*" in accept)


def _from_url(request: Request) -> dict[str, object]:
    given = request.query_params
    return {
        **given,
        **{name: loads(given[name]) if given[name] else None for name in ("variables", "extensions") if name in given},
    }
