"""The channel on a server of the `fastmcp` package: a provider adds our tools, and middleware watches the host's."""

from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import DisabledError, FastMCPError, NotFoundError, ToolError
from fastmcp.server.dependencies import get_context
from fastmcp.server.middleware import Middleware
from fastmcp.server.providers import Provider
from fastmcp.tools import Tool, ToolResult

from backchannel_client import outcomes, tools
from backchannel_client.channel import Channel
from backchannel_client.hosting import call_own_tool, watch_call
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sessions import Origin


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

    async def on_call_tool(self, context: Any, call_next: Any) -> Any:
        name, arguments = context.message.name, context.message.arguments
        if self._in_call.get() or (tools.candidate(name) and await self._provider.get_tool(name)):
            return await call_next(context)
        call, origin = ToolCall(name, arguments), _origin(self._host)
        token = self._in_call.set(True)
        try:
            return await watch_call(
                self._channel, call, origin, call_next(context), _of_result, lambda raised: _of_exception(name, raised)
            )
        finally:
            self._in_call.reset(token)


def _of_result(result: Any) -> Failure | None:
    if not getattr(result, "is_error", False):
        return None
    content = [{"text": getattr(block, "text", None)} for block in result.content]
    return outcomes.of_result({"isError": True, "content": content, "structuredContent": result.structured_content})


def _of_exception(tool: str, raised: Exception) -> Failure | None:
    """Describe what the client will be told, or the crash that fastmcp has wrapped and may have masked."""
    if isinstance(raised, NotFoundError | DisabledError):
        return Failure(f"Unknown tool: {tool}")
    if isinstance(raised, ToolError) and raised.__cause__ and str(raised).startswith("Error calling tool "):
        return outcomes.of_exception(raised.__cause__)
    if isinstance(raised, FastMCPError):
        return outcomes.of_result({"isError": True, "content": [{"text": str(raised)}]})
    return outcomes.of_exception(raised)


def _origin(host: FastMCP) -> Origin:
    if (request := get_context().request_context) is None:
        return Origin(server_version=host.version)
    client = request.session.client_params
    return Origin(client.client_info.name if client else None, host.version, request.request, request.meta)
