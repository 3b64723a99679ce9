"""All of the protocol but valid tool calls, served by the SDK: the handshake, the list of tools, and every error."""

import asyncio
from typing import Any

from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from mcp.types import INVALID_PARAMS, CallToolRequestParams, PaginatedRequestParams
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Scope

from domain.common.jsontext import dumps, loads
from domain.common.policy import VERSION
from domain.feedback.repairs import Repairer
from mcp_bridge.jsonrpc import Request
from mcp_bridge.tools.base import Endpoint
from resolvers.context import Context

_SdkContext = ServerRequestContext[Any, Any]


class EndpointServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._server: Server[Any] = Server(endpoint.name, version=VERSION, instructions=endpoint.instructions)
        self._server.add_request_handler("tools/list", PaginatedRequestParams, self._list_tools)
        self._server.add_request_handler("tools/call", CallToolRequestParams, _refuse_call)
        # The default middleware opens a trace span for every message, and nothing here exports them.
        self._server.middleware.clear()

    async def respond(self, ctx: Context, request: Request, scope: Scope) -> tuple[int, dict[str, Any]]:
        """Pass the request to the SDK, and return its HTTP status and JSON-RPC reply."""
        params = {name: value for name, value in request.params.items() if name != "arguments"}
        params = Repairer(redacting=False).json(params, "params")
        body = dumps({"jsonrpc": "2.0", "id": request.id, "method": request.method, "params": params})
        # A stateless manager keeps nothing between requests. Making one for each spares it a task in the lifespan.
        manager = StreamableHTTPSessionManager(self._server, stateless=True, json_response=True)
        async with manager.run():
            return await _post_json(StreamableHTTPASGIApp(manager), {**scope, __name__: ctx.caller}, body)

    async def _list_tools(self, sdk: _SdkContext, _: PaginatedRequestParams) -> dict[str, Any]:
        assert sdk.request is not None
        tools = [tool.definition for tool in self._endpoint.tools_for(sdk.request.scope[__name__])]
        # The list depends on the key, so no shared cache may hold it.
        return {"tools": tools, "resultType": "complete", "cacheScope": "private", "ttlMs": 60_000}


async def _refuse_call(sdk: _SdkContext, _: CallToolRequestParams) -> dict[str, Any]:
    """The SDK gets only invalid calls, and names their fault before this runs. It does so only for a served method."""
    raise MCPError(INVALID_PARAMS, "This tool call does not follow the protocol.")


async def _post_json(app: ASGIApp, scope: Scope, body: bytes) -> tuple[int, dict[str, Any]]:
    """Call `app` with a replacement body, and return its status and decoded response."""
    # The SDK insists on these media types, which hand-written clients often leave out.
    headers = MutableHeaders(scope=scope)
    headers["Accept"] = "application/json, text/event-stream"
    headers["Content-Type"] = "application/json"
    headers["Content-Length"] = str(len(body))
    received: asyncio.Queue[Message] = asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": body})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    await app(scope, received.get, send)
    start, *chunks = sent
    return start["status"], loads(b"".join(chunk["body"] for chunk in chunks))
