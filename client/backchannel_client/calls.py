"""Run our tools in a host's event loop, on mcp 1.x or 2."""

from typing import Any

from anyio import CapacityLimiter, to_thread

from backchannel_client import tools
from backchannel_client.channel import Channel
from backchannel_client.sessions import Origin


async def call_own_tool(channel: Channel, tool: str, arguments: Any, origin: Origin) -> dict[str, Any]:
    if tool == tools.SUBMIT:
        return channel.submit(arguments, origin)
    # With its own limiter, a slow Backchannel takes none of the threads that the host's tools run on.
    return await to_thread.run_sync(channel.diagnose, arguments, limiter=CapacityLimiter(1))
