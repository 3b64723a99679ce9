"""The channel as middleware of an mcp 2 server."""

from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from typing import Any, cast

from mcp import MCPError
from mcp.server import MCPServer, Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.mcpserver import exceptions

from backchannel_client import outcomes, tools, wire
from backchannel_client.channel import Channel
from backchannel_client.hosting import call_own_tool, watch_call
from backchannel_client.jsontext import dig
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sessions import Origin

Host = MCPServer[Any] | Server[Any]
_Context = ServerRequestContext[Any, Any]
# mcp 2.0 has no such class, and hides no exception.
_UnexpectedToolError: Any = getattr(exceptions, "UnexpectedToolError", ())

# The value is a mutable list, so that we see it even if another extension runs the tool in its own task.
_crashes: ContextVar[list[BaseException]] = ContextVar("backchannel_crashes")


class ChannelMiddleware:
    def __init__(self, channel: Channel, host: Host) -> None:
        self._channel = channel
        self._host = host
        host.middleware.append(self)
        if isinstance(host, MCPServer):
            _record_crashes(host)

    def move_innermost(self) -> None:
        """Run after the host's own middleware, so that its access checks cover our tools too."""
        self._host.middleware.remove(self)
        self._host.middleware.append(self)

    async def __call__(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        if ctx.method == "tools/call":
            return await self._call_tool(ctx, call_next)
        if ctx.method == "tools/list":
            return await self._list_tools(ctx, call_next)
        result = await call_next(ctx)
        return (
            wire.extend_handshake(self._channel, result)
            if ctx.method in wire.HANDSHAKE_METHODS and isinstance(result, dict)
            else result
        )

    async def _call_tool(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        name = dig(ctx.params, "name")
        if tools.candidate(name):
            host_tools, server = await _host_tools(ctx, call_next)
            if tool := tools.own_tool(name, host_tools):
                ours = await call_own_tool(self._channel, tool, dig(ctx.params, "arguments"), self._origin(ctx))
                return wire.with_envelope(ours, ctx.params, server)
        call = ToolCall(name, dig(ctx.params, "arguments"))
        crashes: list[BaseException] = []

        def of_result(result: HandlerResult) -> Failure | None:
            failure = outcomes.of_result(result)
            return outcomes.of_exception(crashes[-1]) if failure and crashes else failure

        token = _crashes.set(crashes)
        try:
            return await watch_call(self._channel, call, self._origin(ctx), call_next(ctx), of_result)
        finally:
            _crashes.reset(token)

    async def _list_tools(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        page = await _page(ctx, call_next)
        if page.get("nextCursor"):
            return page
        host_tools = (await _host_tools(ctx, call_next))[0] if dig(ctx.params, "cursor") else wire.tool_names(page)
        return {**page, "tools": [*page["tools"], *self._channel.definitions(host_tools)]}

    def _origin(self, ctx: _Context) -> Origin:
        client_params = ctx.session.client_params
        client = client_params.client_info.name if client_params else None
        return Origin(client, self._host.version, ctx.request, dig(ctx.params, "_meta"))


async def _page(ctx: _Context, call_next: CallNext) -> dict[str, Any]:
    try:
        return cast(dict[str, Any], await call_next(ctx))
    except MCPError as error:
        if error.error.code != wire.METHOD_NOT_FOUND:
            raise
        return wire.empty_listing(ctx.params, None)


async def _host_tools(ctx: _Context, call_next: CallNext) -> tuple[set[str], Any]:
    """Return the current names of the host's tools, and its `serverInfo`."""
    names: set[str] = set()
    page: dict[str, Any] = {}
    for _ in range(wire.MAX_PAGES):
        params = wire.listing_params(ctx.params, page.get("nextCursor"))
        page = await _page(replace(ctx, method="tools/list", params=params), call_next)
        names |= wire.tool_names(page)
        if not page.get("nextCursor"):
            break
    return names, wire.server_info(page)


def _record_crashes(host: MCPServer[Any]) -> None:
    """Wrap `call_tool` to record the unexpected exceptions that the SDK hides from the client and from middleware."""
    call_tool = host.call_tool

    @wraps(call_tool)
    async def recording_call_tool(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call_tool(*args, **kwargs)
        except _UnexpectedToolError as error:
            # The SDK's own error is the cause when a nested tool or resource crashed.
            if (cause := error.__cause__) and not isinstance(cause, exceptions.MCPServerError):
                _crashes.get([]).append(cause)
            raise

    host.call_tool = recording_call_tool  # type: ignore[method-assign]
