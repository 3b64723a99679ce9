"""The channel on an mcp 1.x server, which has no middleware: its two tool handlers are wrapped."""

from importlib import import_module
from typing import Any

from backchannel_client import outcomes, tools, wire
from backchannel_client.channel import Channel
from backchannel_client.hosting import call_own_tool, watch_call
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sessions import Origin

# Untyped, because this project is checked against mcp 2.
types: Any = import_module("mcp.types")


class ChannelHandlers:
    def __init__(self, channel: Channel, server: Any) -> None:
        self._channel = channel
        self._server = server
        handlers = self._server.request_handlers
        if types.ListToolsRequest not in handlers or types.CallToolRequest not in handlers:
            raise ValueError("Attach Backchannel after the server's list_tools and call_tool handlers are defined.")
        self._host_list, self._host_call = handlers[types.ListToolsRequest], handlers[types.CallToolRequest]
        handlers[types.ListToolsRequest], handlers[types.CallToolRequest] = self._list_tools, self._call_tool
        self._server.instructions = channel.instructions(self._server.instructions)

    async def _list_tools(self, request: Any) -> Any:
        result = await self._host_list(request)
        page = result.root
        # With no request, the SDK is only refreshing its own cache.
        if request is None or page.nextCursor:
            return result
        paged = getattr(request.params, "cursor", None)
        host_tools = await self._host_tools() if paged else {tool.name for tool in page.tools}
        ours = [types.Tool.model_validate(definition) for definition in self._channel.definitions(host_tools)]
        return types.ServerResult(page.model_copy(update={"tools": [*page.tools, *ours]}))

    async def _call_tool(self, request: Any) -> Any:
        name, arguments = request.params.name, request.params.arguments
        if tools.candidate(name) and (tool := tools.own_tool(name, await self._host_tools())):
            ours = await call_own_tool(self._channel, tool, arguments, self._origin(request))
            return types.ServerResult(types.CallToolResult.model_validate(ours))
        call = ToolCall(name, arguments)
        return await watch_call(self._channel, call, self._origin(request), self._host_call(request), _of_result)

    async def _host_tools(self) -> set[str]:
        names: set[str] = set()
        params = None
        for _ in range(wire.MAX_PAGES):
            page = (await self._host_list(types.ListToolsRequest(method="tools/list", params=params))).root
            names.update(tool.name for tool in page.tools)
            if not page.nextCursor:
                break
            params = {"cursor": page.nextCursor}
        return names

    def _origin(self, request: Any) -> Origin:
        try:
            context = self._server.request_context
        except LookupError:
            # The host's own code or tests called the handler, outside any request.
            return Origin(server_version=self._server.version)
        client_params = context.session.client_params
        client = client_params.clientInfo.name if client_params else None
        meta = request.params.meta and request.params.meta.model_extra
        return Origin(client, self._server.version, getattr(context, "request", None), meta)


def _of_result(result: Any) -> Failure | None:
    return outcomes.of_result(result.root.model_dump()) if getattr(result.root, "isError", False) else None
