"""A synchronous wrapper around the official MCP client."""

from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

CLIENT_NAME = "test-agent"


class ToolError(Exception):
    """A result with `isError`."""

    def __init__(self, text):
        super().__init__(text)
        self.code, _, self.text = text.partition(": ")


class Agent:
    def __init__(self, portal, client):
        self._portal = portal
        self.client = client

    def tools(self):
        """Return the listed tools by name."""
        return {tool.name: tool for tool in self._portal.call(self.client.list_tools).tools}

    def result(self, tool, arguments=None, *, meta=None):
        return self._portal.call(partial(self.client.call_tool, tool, arguments or {}, meta=meta))

    def call(self, tool, /, **arguments):
        """Call a tool and return its structured result, or raise `ToolError`."""
        result = self.result(tool, arguments)
        if result.is_error:
            raise ToolError(result.content[0].text)
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        """Call a tool that must fail, and return its error."""
        result = self.result(tool, arguments)
        assert result.is_error, result
        return ToolError(result.content[0].text)


@contextmanager
def connect(target, key=None, *, mode="auto", name=CLIENT_NAME, headers=None):
    """`target` is an endpoint's URL or `StdioServerParameters`. `mode="legacy"` opens with `initialize`."""
    headers = (headers or {}) | ({"Authorization": f"Bearer {key}"} if key else {})
    with start_blocking_portal() as portal:
        opened = portal.wrap_async_context_manager(_client(target, headers, mode, name))
        client = opened.__enter__()
        try:
            yield Agent(portal, client)
        finally:
            # A failure passed into the client's task groups would come back wrapped in exception groups.
            opened.__exit__(None, None, None)


@asynccontextmanager
async def _client(target, headers, mode, name):
    async with httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http:
        transport = streamable_http_client(target, http_client=http) if isinstance(target, str) else target
        async with Client(transport, mode=mode, client_info=Implementation(name=name, version="1")) as client:
            yield client
