"""The channel as middleware of an mcp 2 server."""

from dataclasses import replace
from functools import wraps
from typing import Any, cast

from mcp import MCPError
from mcp.server import MCPServer, Server
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

from backchannel_client import tools, wire
from backchannel_client.channel import Channel
from backchannel_client.hosting import as_json, call_own_tool, note_exception, watch_call, watch_task
from backchannel_client.jsontext import dig
from backchannel_client.listing import Listing
from backchannel_client.outcomes import CALL_METHODS, CALL_TOOL, ToolCall
from backchannel_client.sessions import Origin
from backchannel_client.tasks import TASK_METHODS

Host = MCPServer[Any] | Server[Any]
_Context = ServerRequestContext[Any, Any]


class ChannelMiddleware:
    def __init__(self, channel: Channel, host: Host) -> None:
        self._channel = channel
        self._host = host
        host.middleware.append(self)
        if isinstance(host, MCPServer):
            _note_exceptions(host)

    def move_innermost(self) -> None:
        """Run after the host's own middleware, so that its access checks cover our tools too."""
        self._host.middleware.remove(self)
        self._host.middleware.append(self)

    async def __call__(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        if ctx.method in CALL_METHODS:
            return await self._call(ctx, call_next)
        if ctx.method in TASK_METHODS:
            return await watch_task(self._channel, ctx.method, ctx.params, call_next(ctx))
        if ctx.method == "tools/list":
            return await self._list_tools(ctx, call_next)
        result = await call_next(ctx)
        return (
            wire.extend_handshake(self._channel, result)
            if ctx.method in wire.HANDSHAKE_METHODS and isinstance(result, dict)
            else result
        )

    async def _call(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        call = ToolCall.of_request(ctx.method, ctx.params)
        if ctx.method == CALL_TOOL and tools.candidate(call.name):
            listing = Listing()
            server = await _complete(listing, ctx, call_next)
            if tool := tools.own_tool(call.name, listing.schemas):
                ours = await call_own_tool(self._channel, tool, call.arguments, self._origin(ctx))
                return wire.with_envelope(ours, ctx.params, server)

        async def find_schema() -> Any:
            await _complete(listing := Listing(), ctx, call_next)
            return listing.schema_of(call.name)

        return await watch_call(self._channel, call, self._origin(ctx), call_next(ctx), as_json, find_schema)

    async def _list_tools(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        page, listing = await _page(ctx, call_next), Listing()
        if page.get("nextCursor"):
            return page
        if dig(ctx.params, "cursor") is None:
            listing.add(page)
        await _complete(listing, ctx, call_next)
        if not listing.takes_our_tools(page):
            return page
        return {**page, "tools": [*page["tools"], *self._channel.definitions(listing.schemas)]}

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


async def _complete(listing: Listing, ctx: _Context, call_next: CallNext) -> Any:
    """Add the host's remaining pages to the listing, and return its `serverInfo`."""
    page = None
    for cursor in listing.cursors():
        params = wire.listing_params(ctx.params, cursor)
        listing.add(page := await _page(replace(ctx, method="tools/list", params=params), call_next))
    return wire.server_info(page)


def _note_exceptions(host: MCPServer[Any]) -> None:
    """Wrap `call_tool`, since the SDK turns its exceptions into results before any middleware sees them."""
    call_tool = host.call_tool

    @wraps(call_tool)
    async def noting_call_tool(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call_tool(*args, **kwargs)
        except Exception as raised:
            note_exception(raised)
            raise

    host.call_tool = noting_call_tool  # type: ignore[method-assign]
