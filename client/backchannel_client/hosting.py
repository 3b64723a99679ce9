"""Run our tools and watch the host's, inside the host's event loop."""

import math
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import anyio
from anyio import CapacityLimiter, to_thread

from backchannel_client import outcomes, tools
from backchannel_client.channel import Channel
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sessions import Origin

Result = TypeVar("Result")


async def call_own_tool(channel: Channel, tool: str, arguments: Any, origin: Origin) -> dict[str, Any]:
    if tool == tools.SUBMIT:
        return channel.submit(arguments, origin)
    # With its own limiter, a slow Backchannel takes none of the threads that the host's tools run on.
    return await to_thread.run_sync(channel.diagnose, arguments, limiter=CapacityLimiter(1))


async def watch_call(
    channel: Channel,
    call: ToolCall,
    origin: Origin,
    running: Awaitable[Result],
    of_result: Callable[[Result], Failure | None],
    of_exception: Callable[[Exception], Failure | None] = outcomes.of_exception,
) -> Result:
    """Await a call of the host's tool, and tell the channel how it ended."""
    try:
        result = await running
    except anyio.get_cancelled_exc_class():
        channel.call_cancelled(call, origin)
        raise
    except Exception as raised:
        channel.call_ended(call, of_exception(raised), origin)
        raise
    # A tool on a worker thread can't be interrupted, so it returns normally from a cancelled scope.
    if anyio.current_effective_deadline() == -math.inf:
        channel.call_cancelled(call, origin)
    else:
        channel.call_ended(call, of_result(result), origin)
    return result
