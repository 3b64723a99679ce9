"""A fastmcp server with a mount and a proxy, which that package traces."""

import asyncio

from fastmcp import Client, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server import create_proxy
from otel_setup import provider

shop, front = FastMCP("shop"), FastMCP("front")


class OrderCancellationError(Exception):
    pass


@shop.tool
def buy(count: int) -> str:
    if count < 0:
        raise ToolError("The shop is closed")
    if not count:
        raise OrderCancellationError("The till is jammed")
    return "Sold"


front.mount(shop, namespace="mounted")
front.mount(create_proxy(shop), namespace="proxied")


async def main():
    async with Client(front) as client:
        for tool in ("mounted_buy", "proxied_buy"):
            for count in (1, 0, -1, "Harbour quince"):
                await client.call_tool(tool, {"count": count}, raise_on_error=False)
        await client.call_tool("haggle", raise_on_error=False)


asyncio.run(main())
provider.shutdown()
