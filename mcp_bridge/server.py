"""An endpoint's tools, served by the SDK's Streamable HTTP app. Load it with `lazy_import`.

The SDK negotiates the protocol revision, checks the headers, dispatches, and chooses the status. Tool arguments and
structured results bypass its JSON codec, which rejects lone surrogates, rounds decimals as it reads them, and writes
them as strings.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from mcp.types import CallToolRequestParams, PaginatedRequestParams
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Scope

from domain.common.errors import InvalidInput, NotFound
from domain.common.inputs import is_blank, parse_if_json
from domain.common.jsontext import dumps, loads
from domain.common.policy import VERSION
from domain.feedback.repairs import Repairer
from mcp_bridge.jsonrpc import Request
from mcp_bridge.tools.base import Endpoint, ToolCall, run_tool
from mcp_bridge.tools.results import ToolResult
from resolvers.context import Context
from transport.responses import report_error

_SdkContext = ServerRequestContext[Any, Any]


@dataclass(slots=True)
class _RequestState:
    """What the handlers share with `EndpointServer.respond`, through the ASGI scope."""

    ctx: Context
    request: Request
    structured_result: Mapping[str, Any] | None = None


class EndpointServer:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._server: Server[Any] = Server(endpoint.name, version=VERSION, instructions=endpoint.instructions)
        self._server.add_request_handler("tools/list", PaginatedRequestParams, self._list_tools)
        self._server.add_request_handler("tools/call", CallToolRequestParams, self._call_tool)
        # The default middleware opens a trace span for every message, and nothing here exports them.
        self._server.middleware.clear()

    async def respond(self, ctx: Context, request: Request, scope: Scope) -> tuple[int, dict[str, Any]]:
        """Pass the request to the SDK, and return its HTTP status and JSON-RPC reply."""
        params = {name: value for name, value in request.params.items() if name != "arguments"}
        params = Repairer(redacting=False).json(params, "params")
        body = dumps({"jsonrpc": "2.0", "id": request.id, "method": request.method, "params": params})
        state = _RequestState(ctx, request)
        # A stateless manager keeps nothing between requests. Making one for each spares it a task in the app's
        # lifespan, which begins before the SDK is imported.
        manager = StreamableHTTPSessionManager(self._server, stateless=True, json_response=True)
        async with manager.run():
            status, reply = await _post_json(StreamableHTTPASGIApp(manager), {**scope, __name__: state}, body)
        if state.structured_result is not None and "result" in reply:
            reply["result"]["structuredContent"] = state.structured_result
        return status, reply

    async def _list_tools(self, sdk: _SdkContext, _: PaginatedRequestParams) -> dict[str, Any]:
        tools = [tool.definition for tool in self._endpoint.tools_for(_state(sdk).ctx.caller)]
        # The list depends on the key, so no shared cache may hold it.
        return {"tools": tools, "resultType": "complete", "cacheScope": "private", "ttlMs": 60_000}

    async def _call_tool(self, sdk: _SdkContext, params: CallToolRequestParams) -> dict[str, Any]:
        state, middleware = _state(sdk), self._endpoint.middleware
        try:
            call = self._parse_call(params.name, state)
            result = await (middleware(call, run_tool) if middleware else run_tool(call))
        except Exception as error:
            result = ToolResult.failure(report_error(error))
        state.structured_result = result.structured
        return {
            "content": [{"type": "text", "text": result.text}],
            "isError": result.is_error,
            "resultType": "complete",
            "_meta": dict(result.meta) or None,
        }

    def _parse_call(self, name: str, state: _RequestState) -> ToolCall:
        if (tool := self._endpoint.tool_named(name)) is None:
            offered = ", ".join(tool.name for tool in self._endpoint.tools_for(state.ctx.caller))
            raise NotFound(f"There is no tool {name[:100]!r}. You may call: {offered or 'none'}.")
        given = state.request.params.get("arguments")
        arguments = {} if is_blank(given) else parse_if_json(given)
        if not isinstance(arguments, dict):
            raise InvalidInput("arguments must be a JSON object.", "arguments")
        return ToolCall(tool, state.ctx, arguments, state.request.meta)


def _state(sdk: _SdkContext) -> _RequestState:
    assert sdk.request is not None
    state: _RequestState = sdk.request.scope[__name__]
    return state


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
