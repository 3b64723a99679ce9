"""Run our tools and watch the host's, inside the host's event loop."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import anyio
from anyio import CapacityLimiter, to_thread

from backchannel_client import outcomes, tools
from backchannel_client.channel import Channel
from backchannel_client.definition import DEFINITION
from backchannel_client.outcomes import CALL_TOOL, Failure, ToolCall
from backchannel_client.sessions import Origin
from backchannel_client.tasks import task_in

Result = TypeVar("Result")

# The value is a mutable list, so that we see it even if another extension runs the tool in its own task.
_caught: ContextVar[list[BaseException]] = ContextVar("backchannel_caught")


def note_exception(raised: BaseException) -> None:
    """Tell `watch_call` of an exception that the SDK is about to turn into a result."""
    _caught.get([]).append(raised)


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
    as_json: Callable[[Result], Any],
    find_schema: Callable[[], Awaitable[Any]],
    of_exception: Callable[[BaseException], Failure | None] = outcomes.of_exception,
) -> Result:
    """Await a call of the host's, and record how it ended. `as_json` may give None for a plain success."""
    caught: list[BaseException] = []
    token = _caught.set(caught)
    try:
        result = await running
    except anyio.get_cancelled_exc_class():
        channel.recorder.cancelled(call, origin)
        raise
    except Exception as raised:
        await _record_with_schema(channel, call, origin, None, _read(of_exception, raised), find_schema)
        raise
    finally:
        _caught.reset(token)
    # A tool on a worker thread can't be interrupted, so it returns normally from a cancelled scope.
    if anyio.current_effective_deadline() == -math.inf:
        channel.recorder.cancelled(call, origin)
    elif (failure := outcomes.of_result(answer := as_json(result))) or task_in(answer):
        failure = _read(of_exception, caught[-1]) if failure and caught else failure
        await _record_with_schema(channel, call, origin, answer, failure, find_schema)
    else:
        channel.recorder.answered(call, answer, None, origin)
    return result


def _read(of_exception: Callable[[BaseException], Failure | None], raised: BaseException) -> Failure | None:
    # An exception's own `__str__` may raise, and the host must still get the original.
    try:
        return of_exception(raised)
    except Exception:
        return Failure(type(raised).__name__, kind="crash")


async def _record_with_schema(
    channel: Channel,
    call: ToolCall,
    origin: Origin,
    answer: Any,
    failure: Failure | None,
    find_schema: Callable[[], Awaitable[Any]],
) -> None:
    """Only a failure needs the tool's schema, so a successful call never pays for the look-up."""
    if failure:
        call.end()
    if call.method == CALL_TOOL:
        with suppress(Exception), anyio.move_on_after(DEFINITION["gateway"]["list_tools_timeout_seconds"], shield=True):
            call.schema = await find_schema()
    channel.recorder.answered(call, answer, failure, origin)


async def watch_task(channel: Channel, method: str, params: Any, running: Awaitable[Result]) -> Result:
    """Await the answer to one of `TASK_METHODS`, which may have the outcome of an earlier call."""
    try:
        result = await running
    except Exception as raised:
        if error := getattr(raised, "error", None):
            channel.recorder.task_answered(method, as_json(params), {"error": as_json(error)})
        raise
    channel.recorder.task_answered(method, as_json(params), {"result": as_json(result)})
    return result


def as_json(value: Any) -> Any:
    """Convert an SDK's model to the form in which it is sent."""
    if isinstance(value, dict) or not hasattr(value, "model_dump"):
        return value
    return value.model_dump(by_alias=True, exclude_none=True)
