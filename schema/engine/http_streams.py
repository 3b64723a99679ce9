"""Stream results over HTTP, as server-sent events or with Apollo's multipart protocol."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from graphql import OperationType
from starlette.types import Receive, Scope, Send

from domain.common.errors import Unavailable
from domain.common.jsontext import dumps
from schema.engine.errors import OperationError
from schema.engine.fanout import stream_results
from schema.engine.operations import Operation

_HEARTBEAT_SECONDS = 5
# graphql-sse notices the end of a stream only while it waits for a result, so the last one must arrive separately.
_PAUSE_BEFORE_INTERRUPTION = 0.2


@dataclass(frozen=True, slots=True)
class Framing:
    content_type: bytes
    opening: str
    before_result: str
    after_result: str
    heartbeat: str
    closing: str
    # The ending after an error that reconnecting may cure.
    interruption: str


SSE = Framing(
    content_type=b"text/event-stream; charset=utf-8",
    opening=":\n\n",
    before_result="event: next\ndata: ",
    after_result="\n\n",
    heartbeat=":\n\n",
    closing="event: complete\ndata:\n\n",
    # A client reconnects only if the stream ends without `complete`.
    interruption="",
)
# A part ends with the next boundary, so that a client can use it without waiting for another.
_PART, _BOUNDARY = "\r\nContent-Type: application/json\r\n\r\n", "\r\n--graphql"
MULTIPART = Framing(
    content_type=b'multipart/mixed;boundary=graphql;subscriptionSpec="1.0"',
    opening=f"{_BOUNDARY}{_PART}{{}}{_BOUNDARY}",
    before_result=f'{_PART}{{"payload":',
    after_result=f"}}{_BOUNDARY}",
    heartbeat=f"{_PART}{{}}{_BOUNDARY}",
    closing="--\r\n",
    interruption="--\r\n",
)


class HttpStream:
    """An ASGI response that streams an operation's results, with heartbeats."""

    def __init__(self, framing: Framing, operation: Operation | OperationError) -> None:
        self._framing = framing
        self._operation = operation

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        headers = [
            (b"content-type", self._framing.content_type),
            # Proxies must neither compress nor buffer the stream.
            (b"cache-control", b"no-cache, no-transform"),
            (b"x-accel-buffering", b"no"),
        ]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await self._write(self._framing.opening)
        results = asyncio.create_task(self._results())
        tasks = (results, asyncio.create_task(_wait_for_disconnect(receive)))
        try:
            while not any(task.done() for task in tasks):
                await asyncio.wait(tasks, timeout=_HEARTBEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not any(task.done() for task in tasks):
                    await self._write(self._framing.heartbeat)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if not results.cancelled():
            await self._write(results.result(), more=False)

    async def _results(self) -> str:
        """Send the results, and return the text that ends the stream."""
        try:
            if isinstance(self._operation, OperationError):
                raise self._operation
            await stream_results(self._operation, self._deliver)
        except Exception as error:
            failure = OperationError.from_exception(error)
            await self._deliver([dumps({"errors": failure.errors}).decode()])
            # Reconnecting sends the operation again, which is safe only for a subscription.
            is_subscription = (
                isinstance(self._operation, Operation) and self._operation.kind is OperationType.SUBSCRIPTION
            )
            if is_subscription and failure.code == Unavailable.code:
                await asyncio.sleep(_PAUSE_BEFORE_INTERRUPTION)
                return self._framing.interruption
        return self._framing.closing

    async def _deliver(self, results: Sequence[str]) -> None:
        before, after = self._framing.before_result, self._framing.after_result
        await self._write("".join(f"{before}{result}{after}" for result in results))

    async def _write(self, text: str, more: bool = True) -> None:
        await self._send({"type": "http.response.body", "body": text.encode(), "more_body": more})


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
