"""The host of tests/client/ways.py on a Python SDK: store.py mcp1|mcp2|fastmcp stdio|http OPTIONS"""

import json
import os
import socket
import sys
from typing import Any

import anyio
from mcp import types

from backchannel_client import Backchannel

sdk, serving, options = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
instructions = os.environ.get("STORE_INSTRUCTIONS")


def before_send(report):
    if "hook fails" in report["description"]:
        raise RuntimeError("a fault in the hook")
    if "hook drops" in report["description"]:
        return None
    return {**report, "description": report["description"].replace("hook edits", "edited")}


if sdk == "mcp1":
    from mcp.server.fastmcp import FastMCP

    server = FastMCP("store", instructions=instructions)
    # This class takes no version.
    options = {"release": "1.4.0", **options}
elif sdk == "mcp2":
    from mcp import MCPError
    from mcp.server import MCPServer

    server = MCPServer("store", version="1.4.0", instructions=instructions)
else:
    from fastmcp import FastMCP
    from mcp import MCPError

    server = FastMCP("store", version="1.4.0", instructions=instructions)

if options is not None:
    Backchannel(**options | {"before_send": options.get("before_send") and before_send}).attach(server)


@server.tool()
async def add(a: int, b: int) -> str:
    return str(a + b)


@server.tool()
async def fail(
    script: str,
    branch: Any = None,
    address: Any = None,
    edits: Any = None,
    contact: Any = None,
    title: Any = None,
    url: Any = None,
    retries: Any = None,
) -> types.CallToolResult:
    given = json.loads(bytes.fromhex(script))
    result = {"content": [{"type": "text", "text": given["text"]}], "structuredContent": given.get("structured")}
    return types.CallToolResult.model_validate({**result, "isError": True})


@server.tool()
async def refuse(script: str) -> str:
    raise MCPError(**json.loads(bytes.fromhex(script)))


def look_up(item):
    return {}[item]


@server.tool()
async def price(item: str) -> str:
    return look_up(item)


@server.resource("store://stock")
def stock() -> str:
    return look_up("stock")


@server.prompt()
def sell(item: str) -> str:
    return look_up(item)


@server.tool()
async def wait() -> None:
    await anyio.sleep_forever()


if os.environ.get("STORE_CLASH"):

    @server.tool()
    def get_diagnostics() -> str:
        return "the store's own"


if serving == "http":
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    app = server.http_app() if sdk == "fastmcp" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])
else:
    server.run(**{"show_banner": False} if sdk == "fastmcp" else {})
