"""A small MCP server with the feedback channel added.

BACKCHANNEL_URL=http://127.0.0.1:8400 BACKCHANNEL_KEY=SUBMIT_KEY python examples/host_server.py
"""

from mcp.server import MCPServer

from backchannel_client import Backchannel

STOCK = {"kettle": 12, "toaster": -3}

server = MCPServer("warehouse", version="1.4.0", instructions="Looks up stock levels.")
Backchannel(count_calls=True, fields={"product": "The product concerned, if there is one."}).attach(server)


@server.tool()
def get_stock(product: str) -> int:
    """How many of a product are in stock."""
    # An unknown product raises KeyError, which is reported automatically. Only an agent notices negative stock.
    return STOCK[product]


if __name__ == "__main__":
    server.run()
