"""An endpoint over HTTP: authentication, the body limit, lenient parsing and session ids."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache

from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from domain.access.grants import RESOURCES
from domain.common.errors import BackchannelError, Forbidden, InvalidInput, Unauthenticated
from mcp_bridge.calls import answer_call, is_valid_call
from mcp_bridge.jsonrpc import Request, parse_request, refusal_reply
from mcp_bridge.oauth.routes import challenge, resource_of
from mcp_bridge.server import EndpointServer
from mcp_bridge.sessions import clean_client_name, client_name_from, new_session_id
from mcp_bridge.tools.base import Endpoint
from resolvers.context import Context, Services
from transport.authentication import authenticate_request
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, error_headers, json_response, report_error

# Picks the endpoint from the path's parameters, or raises.
EndpointFinder = Callable[[Context, Mapping[str, str]], Endpoint]


class EndpointApp:
    def __init__(self, services: Services, find_endpoint: EndpointFinder) -> None:
        self._services = services
        self._find_endpoint = find_endpoint
        self._server_of = cache(EndpointServer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(HttpRequest(scope, receive))
        await response(scope, receive, send)

    async def _respond(self, http: HttpRequest) -> Response:
        request = None
        try:
            ctx = await authenticate_request(self._services, http.scope, resource=resource_of(http))
            endpoint = self._find_endpoint(ctx, http.path_params)
            if not endpoint.keyless:
                ctx.require()
        except Unauthenticated as error:
            # The protocol requires a 401 for a bad key. Other errors are addressed to the request in the body.
            response = _error_response(None, report_error(error))
            problem = "invalid_token" if http.headers.get("authorization") else None
            response.headers.update(challenge(self._services, http, problem))
            return response
        except Exception as error:
            with suppress(BackchannelError):
                request = parse_request(await read_body(http))
            return _error_response(request, report_error(error))
        if http.method != "POST":
            wrong_method = InvalidInput("This is an MCP endpoint. It takes JSON-RPC by POST.")
            return json_response(refusal_reply(None, wrong_method), 405, {"Allow": "POST"})
        try:
            request = parse_request(await read_body(http))
            return Response(status_code=202) if request is None else await self._serve(endpoint, ctx, request, http)
        except Exception as error:
            return _error_response(request, report_error(error))

    async def _serve(self, endpoint: Endpoint, ctx: Context, request: Request, http: HttpRequest) -> Response:
        if missing := _scope_to_request(endpoint, ctx, request):
            refusal = report_error(Forbidden(f"This needs a grant with the {missing} scope."))
            # A client asks for exactly these scopes, so without those that it holds, it would lose them.
            needed = [scope for scope in RESOURCES[resource_of(http)] if ctx.allows(scope) or scope == missing]
            headers = challenge(self._services, http, "insufficient_scope", needed)
            return json_response(refusal_reply(request, refusal), 403, headers)
        client_name = clean_client_name(request.client_name) or client_name_from(http.headers.get("mcp-session-id"))
        if client_name and not ctx.origin.client_type:
            ctx = replace(ctx, origin=replace(ctx.origin, client_type=client_name))
        if is_valid_call(request, http.headers):
            return json_response(await answer_call(endpoint, ctx, request, http.headers))
        status, reply = await self._server_of(endpoint).respond(ctx, request, http.scope)
        opens_session = request.method == "initialize" and "result" in reply
        return json_response(reply, status, {"Mcp-Session-Id": new_session_id(client_name)} if opens_session else None)


def _scope_to_request(endpoint: Endpoint, ctx: Context, request: Request) -> str | None:
    """Return the scope that an OAuth client lacks for a tool call. Unlike a key's holder, it can ask the owner."""
    if ctx.caller and ctx.caller.key.oauth_grant and request.is_tool_call:
        tool = endpoint.tool_named(str(request.params.get("name")))
        if tool and not tool.allows(ctx.caller):
            return tool.scopes[0]
    return None


def _error_response(request: Request | None, error: BackchannelError) -> Response:
    # Clients discard a tool result that comes with any status but 200.
    status = 200 if request is not None and request.is_tool_call else HTTP_STATUS[error.code]
    return json_response(refusal_reply(request, error), status, error_headers(error))
