"""An MCP server whose SDK traces two tool calls. The exporter is configured by its environment variables."""

import asyncio

from mcp import Client
from mcp.server import MCPServer
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
server = MCPServer("shop")


@server.tool()
def divide(by: int) -> float:
    return 1 / by


async def main():
    async with Client(server) as client:
        for by in (1, 0):
            await client.call_tool("divide", {"by": by})


asyncio.run(main())
provider.shutdown()
