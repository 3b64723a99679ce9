"""Answer a tool call without the SDK.

Reports arrive this way, and a round trip through the SDK's session manager costs several times as much as storing one.
Its JSON codec would also reject lone surrogates and round decimals, which intake must repair or keep.
"""

from typing import Any

from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, find_duplicated_routing_header
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers

from domain.common.errors import InvalidInput, NotFound
from domain.common.inputs import is_blank, parse_if_json
from domain.common.policy import VERSION
from mcp_bridge.jsonrpc import Request
from mcp_bridge.tools.base import Endpoint, ToolCall, run_tool
from mcp_bridge.tools.results import ToolResult
from resolvers.context import Context
from transport.responses import report_error


def is_valid_call(request: Request, headers: Headers) -> bool:
    """Return whether this is a tool call that follows the protocol. The SDK words the error for any other."""
    if not request.is_tool_call or not isinstance(request.params.get("name"), str):
        return False
    if _has_handshake(headers):
        return True
    route = classify_inbound_request({"method": request.method, "params": request.params}, headers=headers)
    return isinstance(route, InboundModernRoute) and find_duplicated_routing_header(headers.items()) is None


async def answer_call(endpoint: Endpoint, ctx: Context, request: Request, headers: Headers) -> dict[str, Any]:
    try:
        call = _read_call(endpoint, ctx, request)
        outcome = await (endpoint.middleware(call, run_tool) if endpoint.middleware else run_tool(call))
    except Exception as error:
        outcome = ToolResult.failure(report_error(error))
    result: dict[str, Any] = {"content": [{"type": "text", "text": outcome.text}], "isError": outcome.is_error}
    if outcome.structured is not None:
        result["structuredContent"] = outcome.structured
    if not _has_handshake(headers):
        server = {"io.modelcontextprotocol/serverInfo": {"name": endpoint.name, "version": VERSION}}
        result |= {"resultType": "complete", "_meta": {**outcome.meta, **server}}
    elif outcome.meta:
        result["_meta"] = outcome.meta
    return {"jsonrpc": "2.0", "id": request.id, "result": result}


def _has_handshake(headers: Headers) -> bool:
    """The revisions before 2026-07-28 begin with `initialize`, and the oldest of them send no header."""
    revision = headers.get("mcp-protocol-version")
    return revision is None or revision in HANDSHAKE_PROTOCOL_VERSIONS


def _read_call(endpoint: Endpoint, ctx: Context, request: Request) -> ToolCall:
    name, given = request.params["name"], request.params.get("arguments")
    if (tool := endpoint.tool_named(name)) is None:
        offered = ", ".join(tool.name for tool in endpoint.tools_for(ctx.caller))
        raise NotFound(f"There is no tool {name[:100]!r}. You may call: {offered or 'none'}.")
    arguments = {} if is_blank(given) else parse_if_json(given)
    if not isinstance(arguments, dict):
        raise InvalidInput("arguments must be a JSON object.", "arguments")
    return ToolCall(tool, ctx, arguments, request.meta)
