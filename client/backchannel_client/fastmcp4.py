"""The channel on a server of the `fastmcp` package: a provider adds our tools, and middleware watches the host's."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import fastmcp
from fastmcp import FastMCP
from fastmcp.exceptions import DisabledError, NotFoundError
from fastmcp.server.dependencies import get_context
from fastmcp.server.middleware import Middleware
from fastmcp.server.providers import Provider
from fastmcp.tools import Tool, ToolResult

from backchannel_client import outcomes, tools
from backchannel_client.channel import Channel
from backchannel_client.hosting import as_json, call_own_tool, watch_call, watch_task
from backchannel_client.outcomes import CALL_METHODS, CALL_TOOL, Failure, ToolCall
from backchannel_client.sessions import Origin
from backchannel_client.tasks import TASK_METHODS


def attach(channel: Channel, host: FastMCP) -> None:
    provider = _ChannelProvider(channel, host)
    host.instructions = channel.instructions(host.instructions)
    host.add_provider(provider)
    host.add_middleware(_ChannelMiddleware(channel, host, provider))


class _ChannelProvider(Provider):
    """Our tools are ordinary ones to fastmcp, so that the host's access checks and transforms cover them too."""

    def __init__(self, channel: Channel, host: FastMCP) -> None:
        super().__init__()
        self._channel = channel
        self._host = host

    async def _list_tools(self) -> Sequence[Tool]:
        names: set[str] = set()
        for provider in self._host.providers:
            if provider is not self:
                # A provider that is away, such as a proxy's, must not take our tools with it.
                with suppress(Exception):
                    names.update(tool.name for tool in await provider.list_tools())
        return [self._tool(definition) for definition in self._channel.definitions(names)]

    async def _get_tool(self, name: str, version: Any = None) -> Tool | None:
        return await super()._get_tool(name, version) if tools.candidate(name) else None

    def _tool(self, definition: dict[str, Any]) -> Tool:
        async def call(arguments: dict[str, Any]) -> dict[str, Any]:
            tool = str(tools.candidate(definition["name"]))
            return await call_own_tool(self._channel, tool, arguments, _origin(self._host))

        return _ChannelTool(parameters=definition.pop("inputSchema"), call=call, **definition)


class _ChannelTool(Tool):
    call: Any

    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        result = await self.call(arguments)
        return ToolResult(result["content"][0]["text"], result.get("structuredContent"), is_error=result["isError"])


class _ChannelMiddleware(Middleware):
    def __init__(self, channel: Channel, host: FastMCP, provider: _ChannelProvider) -> None:
        self._channel = channel
        self._host = host
        self._provider = provider
        # Middleware also runs when one tool calls another, which is no call by the agent.
        self._in_call = ContextVar("backchannel_in_call", default=False)

    async def __call__(self, context: Any, call_next: Any) -> Any:
        if context.method in TASK_METHODS:
            return await watch_task(self._channel, context.method, context.message, call_next(context))
        # A plain dict is a request that the SDK has already refused as malformed.
        if context.method not in CALL_METHODS or isinstance(context.message, dict) or self._in_call.get():
            return await call_next(context)
        if context.method == CALL_TOOL:
            call = ToolCall(context.message.name, context.message.arguments)
            if tools.candidate(call.name) and await self._provider.get_tool(call.name):
                return await call_next(context)
        else:
            call = ToolCall.of_request(context.method, context.message.model_dump(mode="json"))

        async def find_schema() -> Any:
            return (await self._host.get_tool(call.name)).parameters

        token = self._in_call.set(True)
        try:
            origin, of_exception = _origin(self._host), partial(_of_exception, call)
            return await watch_call(
                self._channel, call, origin, call_next(context), _as_json, find_schema, of_exception
            )
        finally:
            self._in_call.reset(token)


def _as_json(result: Any) -> Any:
    if not isinstance(result, ToolResult):
        return as_json(result) if hasattr(result, "task_id") or hasattr(result, "task") else None
    if type(result).__name__ == "InputRequiredToolResult":
        return {"resultType": "input_required"}
    if not result.is_error:
        return None
    content = [{"text": getattr(block, "text", None)} for block in result.content]
    return {"isError": True, "content": content, "structuredContent": result.structured_content}


def _of_exception(call: ToolCall, raised: BaseException) -> Failure | None:
    """Describe what the client will be told, or the crash that fastmcp has wrapped and may have masked."""
    if not isinstance(raised, NotFoundError | DisabledError):
        return outcomes.of_exception(raised)
    return (
        Failure(f"Unknown tool: {call.name}") if call.method == CALL_TOOL else Failure(str(raised), kind="invalid_call")
    )


def _origin(host: FastMCP) -> Origin:
    # A server with no version is given fastmcp's, which is no release of the owner's.
    version = None if host.version == fastmcp.__version__ else host.version
    if (request := get_context().request_context) is None:
        return Origin(server_version=version)
    client = request.session.client_params
    return Origin(client.client_info.name if client else None, version, request.request, request.meta)
