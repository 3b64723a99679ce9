"""The channel on an mcp 1.x server, which has no middleware: its request handlers are wrapped."""

import sys
from functools import partial
from importlib import import_module
from typing import Any

from backchannel_client import tools
from backchannel_client.channel import Channel
from backchannel_client.hosting import as_json, call_own_tool, note_exception, watch_call, watch_task
from backchannel_client.listing import Listing
from backchannel_client.outcomes import CALL_TOOL, ToolCall
from backchannel_client.sessions import Origin

# Untyped, because this project is checked against mcp 2.
types: Any = import_module("mcp.types")

_TASK_REQUESTS = ("GetTaskRequest", "GetTaskPayloadRequest", "CancelTaskRequest")


class ChannelHandlers:
    def __init__(self, channel: Channel, server: Any) -> None:
        self._channel = channel
        self._server = server
        handlers = self._server.request_handlers
        if types.ListToolsRequest not in handlers or types.CallToolRequest not in handlers:
            raise ValueError("Attach Backchannel after the server's list_tools and call_tool handlers are defined.")
        self._host_list, self._host_call = handlers[types.ListToolsRequest], handlers[types.CallToolRequest]
        handlers[types.ListToolsRequest], handlers[types.CallToolRequest] = self._list_tools, self._call_tool
        for request_type, handler in list(handlers.items()):
            if request_type in (types.ReadResourceRequest, types.GetPromptRequest):
                handlers[request_type] = partial(self._read, handler)
            elif request_type.__name__ in _TASK_REQUESTS:
                handlers[request_type] = partial(self._ask_task, handler)
        self._server.instructions = channel.instructions(self._server.instructions)
        _note_exceptions(server)

    async def _list_tools(self, request: Any) -> Any:
        result = await self._host_list(request)
        # With no request, the SDK is only refreshing its own cache.
        if request is None or result.root.nextCursor:
            return result
        page, listing = as_json(result.root), Listing()
        if getattr(request.params, "cursor", None) is None:
            listing.add(page)
        if not (await self._completed(listing)).takes_our_tools(page):
            return result
        ours = [types.Tool.model_validate(definition) for definition in self._channel.definitions(listing.schemas)]
        return types.ServerResult(result.root.model_copy(update={"tools": [*result.root.tools, *ours]}))

    async def _call_tool(self, request: Any) -> Any:
        name, arguments = request.params.name, request.params.arguments
        if tools.candidate(name) and (tool := tools.own_tool(name, (await self._completed(Listing())).schemas)):
            ours = await call_own_tool(self._channel, tool, arguments, self._origin(request))
            return types.ServerResult(types.CallToolResult.model_validate(ours))
        return await self._watch(ToolCall(name, arguments, None, CALL_TOOL), request, self._host_call)

    async def _read(self, handler: Any, request: Any) -> Any:
        params = request.params.model_dump(mode="json")
        return await self._watch(ToolCall.of_request(request.method, params), request, handler)

    async def _ask_task(self, handler: Any, request: Any) -> Any:
        return await watch_task(self._channel, request.method, request.params, handler(request))

    async def _watch(self, call: ToolCall, request: Any, handler: Any) -> Any:
        async def find_schema() -> Any:
            return (await self._completed(Listing())).schema_of(call.name)

        return await watch_call(self._channel, call, self._origin(request), handler(request), _as_json, find_schema)

    async def _completed(self, listing: Listing) -> Listing:
        for cursor in listing.cursors():
            request = types.ListToolsRequest(method="tools/list", params=cursor and {"cursor": cursor})
            listing.add(as_json((await self._host_list(request)).root))
        return listing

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


def _as_json(result: Any) -> Any:
    members = vars(result.root)
    return as_json(result.root) if members.get("isError") or "task" in members else None


def _note_exceptions(server: Any) -> None:
    """The SDK keeps only an exception's text, and has no hook. It calls this private method while handling one."""
    if (make_error_result := getattr(server, "_make_error_result", None)) is None:
        return

    def noting(message: str) -> Any:
        # The message differs if the SDK is reporting its own validation of the call.
        if (raised := sys.exc_info()[1]) and str(raised) == message:
            note_exception(raised)
        return make_error_result(message)

    server._make_error_result = noting
