"""Answers one request in the caller's protocol revision. This module alone imports the SDK.

The SDK's kernel negotiates, validates and shapes each revision's results. Arguments and structured results go round
it, because it would refuse a lone surrogate and turn an exact decimal into a string.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.runner import modern_error_data, serve_one
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import (
    ERROR_CODE_HTTP_STATUS,
    MCP_PROTOCOL_VERSION_HEADER,
    InboundLadderRejection,
    classify_inbound_request,
    find_duplicated_routing_header,
)
from mcp.shared.transport_context import TransportContext
from mcp_types import DEFAULT_NEGOTIATED_VERSION, HEADER_MISMATCH, CallToolRequestParams, PaginatedRequestParams
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS
from starlette.datastructures import Headers

from domain.common.errors import InvalidInput, NotFound
from domain.common.inputs import decode_if_json, is_blank
from domain.common.policy import VERSION
from domain.feedback.repairs import Repairer
from mcp_bridge.jsonrpc import Request, error_reply, result_reply
from mcp_bridge.results import ToolResult
from mcp_bridge.tools import Endpoint, ToolCall, run_tool
from resolvers.context import Context
from transport.responses import refusal

_ONE_REPLY = TransportContext(kind="streamable-http", can_send_request=False)


@dataclass(slots=True)
class Exchange:
    """One request on its way through the kernel."""

    ctx: Context
    request: Request
    structured_result: Mapping[str, Any] | None = None


@dataclass(slots=True)
class _NoBackChannel:
    """The SDK's `DispatchContext` for a request that is answered by one JSON body, with room for nothing else."""

    request_id: str | int
    transport: TransportContext = _ONE_REPLY
    can_send_request: bool = False
    message_metadata: None = None
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(self, method: str, params: object, opts: object = None) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: object, opts: object = None) -> None:
        pass

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        pass


class Protocol:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._server: Server[Any] = Server(endpoint.name, version=VERSION, instructions=endpoint.instructions)
        self._server.add_request_handler("tools/list", PaginatedRequestParams, self._list_tools)
        self._server.add_request_handler("tools/call", CallToolRequestParams, self._call_tool)
        # The default middleware opens a trace span for every message, and nothing here exports them.
        self._server.middleware.clear()

    async def answer(self, ctx: Context, request: Request, headers: Headers) -> tuple[int, dict[str, Any]]:
        """The HTTP status and the reply."""
        params = {name: value for name, value in request.params.items() if name != "arguments"}
        params = Repairer(redacting=False).json(params, "params")
        connection = _connection(request.method, params, headers)
        if isinstance(connection, InboundLadderRejection):
            reply = error_reply(request.id, connection.code, connection.message, connection.data)
            return ERROR_CODE_HTTP_STATUS[connection.code], reply

        exchange, channel = Exchange(ctx, request), _NoBackChannel(request.id)
        try:
            result = await serve_one(
                self._server, channel, request.method, params, connection=connection, lifespan_state=exchange
            )
        except Exception as failure:
            error = modern_error_data(failure)
            # The earlier revisions' clients take a 404 to mean that their session has ended.
            modern = connection.protocol_version in MODERN_PROTOCOL_VERSIONS
            status = ERROR_CODE_HTTP_STATUS.get(error.code, 200) if modern else 200
            return status, error_reply(request.id, error.code, error.message, error.data)
        if exchange.structured_result is not None:
            result["structuredContent"] = exchange.structured_result
        return 200, result_reply(request.id, result)

    async def _list_tools(self, served: ServerRequestContext[Exchange], _: PaginatedRequestParams) -> dict[str, Any]:
        tools = self._endpoint.tools_for(served.lifespan_context.ctx.caller)
        return {
            "tools": [tool.listing for tool in tools],
            "resultType": "complete",
            # What is listed depends on the key.
            "cacheScope": "private",
            "ttlMs": 60_000,
        }

    async def _call_tool(self, served: ServerRequestContext[Exchange], params: CallToolRequestParams) -> dict[str, Any]:
        exchange = served.lifespan_context
        try:
            call = self._call_of(params.name, exchange)
            result = await (self._endpoint.around(call, run_tool) if self._endpoint.around else run_tool(call))
        except Exception as error:
            result = ToolResult.failure(refusal(error))
        exchange.structured_result = result.structured
        return {
            "content": [{"type": "text", "text": result.text}],
            "isError": result.is_error,
            "resultType": "complete",
            "_meta": dict(result.meta) or None,
        }

    def _call_of(self, name: str, exchange: Exchange) -> ToolCall:
        if (tool := self._endpoint.tool_named(name)) is None:
            offered = ", ".join(tool.name for tool in self._endpoint.tools_for(exchange.ctx.caller))
            raise NotFound(f"There is no tool {name[:100]!r}. You may call: {offered or 'none'}.")
        given = exchange.request.params.get("arguments")
        arguments = {} if is_blank(given) else decode_if_json(given)
        if not isinstance(arguments, dict):
            raise InvalidInput("arguments must be a JSON object.", "arguments")
        return ToolCall(tool, exchange.ctx, arguments, exchange.request.meta)


def _connection(method: str, params: dict[str, Any], headers: Headers) -> Connection | InboundLadderRejection:
    """Every request stands alone, so its own headers say which revision it speaks."""
    revision = headers.get(MCP_PROTOCOL_VERSION_HEADER, DEFAULT_NEGOTIATED_VERSION)
    if revision in HANDSHAKE_PROTOCOL_VERSIONS:
        return Connection.from_envelope(revision, None, None)
    if repeated := find_duplicated_routing_header(headers.items()):
        return InboundLadderRejection(HEADER_MISMATCH, f"Send the {repeated} header only once.")
    route = classify_inbound_request({"method": method, "params": params}, headers=headers)
    if isinstance(route, InboundLadderRejection):
        return route
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)
