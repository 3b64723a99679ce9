"""An MCP server that the mcp package traces."""

import asyncio
import sys
from contextlib import suppress

from mcp import Client, MCPError
from mcp.server import MCPServer
from otel_setup import provider

from backchannel_client import Backchannel, flush

server = MCPServer("shop", extensions=[Backchannel()] if "--with-client" in sys.argv else [])


@server.tool()
def divide(by: int) -> float:
    return 1 / by


@server.tool()
def refuse(code: int) -> None:
    raise MCPError(code, "Not now")


async def main():
    async with Client(server) as client:
        for by in (1, 0):
            await client.call_tool("divide", {"by": by})
        for code in (-32042, -32602):
            with suppress(MCPError):
                await client.call_tool("refuse", {"code": code})


asyncio.run(main())
provider.shutdown()
flush()
