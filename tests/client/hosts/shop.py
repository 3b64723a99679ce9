"""One server for either SDK. Its argument is the JSON of Backchannel's options, or `null` for no channel."""

import json
import sys

from backchannel_client import Backchannel

options = json.loads(sys.argv[1])
try:
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    extensions = [] if options is None else [Backchannel(**options)]
    server = MCPServer("shop", version="1.4.0", instructions="Sells things.", extensions=extensions)
except ImportError:
    from mcp.server.fastmcp import FastMCP
    from mcp.server.fastmcp.exceptions import ToolError

    server = Backchannel(release="1.4.0", **options).attach(FastMCP("shop", instructions="Sells things."))


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
def order(card: str) -> str:
    raise ToolError("out of stock")


if "clash" in sys.argv:

    @server.tool()
    def get_diagnostics() -> str:
        return "the shop's own"


server.run()
