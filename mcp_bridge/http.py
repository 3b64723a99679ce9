"""Streamable HTTP with no state: one POST, one JSON reply, from whichever worker gets it."""

import asyncio
import importlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from domain.common.errors import BackchannelError, InvalidInput, Unauthenticated
from mcp_bridge.jsonrpc import Request, read_request, refusal_reply
from mcp_bridge.sessions import client_named_in, new_session_id, tidy_name
from mcp_bridge.tools import Endpoint
from resolvers.context import Context, Services
from transport.authentication import admit
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, error_headers, json_response, refusal

if TYPE_CHECKING:
    from mcp_bridge.protocol import Protocol

# Picks the endpoint from the path's parameters, or raises.
EndpointFinder = Callable[[Context, Mapping[str, str]], Endpoint]


class StreamableHttp:
    def __init__(self, services: Services, find_endpoint: EndpointFinder) -> None:
        self._services = services
        self._find_endpoint = find_endpoint
        self._protocols: dict[Endpoint, Protocol] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(HttpRequest(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, http: HttpRequest) -> Response:
        try:
            ctx = await admit(self._services, http.scope)
            endpoint = self._find_endpoint(ctx, http.path_params)
            if not endpoint.keyless:
                ctx.require()
        except Exception as error:
            return await _turned_away(http, refusal(error))
        if http.method != "POST":
            # There is no stream to open, and no session to end.
            complaint = InvalidInput("This is an MCP endpoint. It takes JSON-RPC by POST.")
            return json_response(refusal_reply(None, complaint), 405, {"Allow": "POST"})

        request = None
        try:
            request = read_request(await read_body(http))
            return Response(status_code=202) if request is None else await self._answer(endpoint, ctx, request, http)
        except Exception as error:
            return _refused(request, refusal(error))

    async def _answer(self, endpoint: Endpoint, ctx: Context, request: Request, http: HttpRequest) -> Response:
        client_name = tidy_name(request.client_name) or client_named_in(http.headers.get("mcp-session-id"))
        ctx = replace(ctx, origin=replace(ctx.origin, client_type=ctx.origin.client_type or client_name))
        protocol = self._protocols.get(endpoint) or await self._load_protocol(endpoint)
        status, reply = await protocol.answer(ctx, request, http.headers)
        opens_session = request.method == "initialize" and "result" in reply
        return json_response(reply, status, {"Mcp-Session-Id": new_session_id(client_name)} if opens_session else None)

    async def _load_protocol(self, endpoint: Endpoint) -> "Protocol":
        # The SDK takes over a second to import: too long for the server's start, or to hold up other requests.
        module = await asyncio.to_thread(importlib.import_module, "mcp_bridge.protocol")
        return self._protocols.setdefault(endpoint, module.Protocol(endpoint))


async def _turned_away(http: HttpRequest, error: BackchannelError) -> Response:
    """A missing or wrong key is an HTTP 401, as the protocol requires, and the body goes unread."""
    if isinstance(error, Unauthenticated):
        return _refused(None, error)
    try:
        return _refused(read_request(await read_body(http)), error)
    except BackchannelError:
        return _refused(None, error)


def _refused(request: Request | None, error: BackchannelError) -> Response:
    # Under any other status, clients would throw a tool's result away.
    status = 200 if request is not None and request.calls_a_tool else HTTP_STATUS[error.code]
    return json_response(refusal_reply(request, error), status, error_headers(error))
