"""Reports through mcp 1.x, and prints what it saw. With a command after the URL and the key, it uses stdio."""

import asyncio
import json
import os
import sys

import httpx
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation


async def main(url, key, command=None, *args):
    faults = []

    async def notice(message):
        faults.append(str(message))

    http = httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60)
    if command:
        transport = stdio_client(StdioServerParameters(command=command, args=list(args), env=dict(os.environ)))
    else:
        transport = streamable_http_client(url, http_client=http)
    identity = Implementation(name="outside-client", version="1")
    async with (
        http,
        transport as (read, write, *_),
        ClientSession(read, write, client_info=identity, message_handler=notice) as session,
    ):
        opened = await session.initialize()
        listed = await session.list_tools()
        report = {"category": "Tool Error", "description": "It failed.", "observed_value": {"status": 500}}
        receipt = await session.call_tool("submit_feedback", report)
        stored = await session.call_tool("get_feedback", {"id": receipt.structuredContent["id"]})
        refused = await session.call_tool("submit_feedback", report | {"category": "bug"})
    return {
        "instructions": opened.instructions,
        "tools": [tool.name for tool in listed.tools],
        "stored": stored.structuredContent,
        "refused": refused.isError and refused.content[0].text,
        "faults": faults,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(*sys.argv[1:]))))
