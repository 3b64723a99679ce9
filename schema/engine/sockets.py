"""GraphQL over WebSockets, with graphql-transport-ws or the legacy graphql-ws.

Strawberry's own handlers execute and encode every event once for each subscriber, which is most of a delivery's cost.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from starlette.types import Receive, Scope, Send

from domain.common.errors import RetryLater, TooLarge
from domain.common.jsontext import dumps
from resolvers.access.authentication import apply_rate_limit, wait_until_revoked
from resolvers.context import Context, Services
from schema.engine.errors import OperationError
from schema.engine.fanout import stream_results
from schema.engine.operations import Engine, Operation, Parameters
from schema.engine.socket_messages import SUBPROTOCOLS, Close, Subprotocol, find_authorization, read_id, read_message
from transport.authentication import authenticate_request
from transport.responses import report_error

MAX_OPERATIONS = 100
_INIT_SECONDS = 10


class _Disconnected(Exception):
    """Raised when the socket has closed."""


# ASGI raises OSError for a closed socket. uvicorn raises RuntimeError while its own close is still in progress.
_SEND_FAILURES = (OSError, RuntimeError)


class SocketEndpoint:
    def __init__(self, services: Services, engine: Engine) -> None:
        self._services = services
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        protocol = next((name for name in scope["subprotocols"] if name in SUBPROTOCOLS), None)
        await receive()
        with suppress(*_SEND_FAILURES):
            await send({"type": "websocket.accept", "subprotocol": protocol})
        try:
            if protocol is None:
                raise Close(4406, f"Use the subprotocol {' or '.join(SUBPROTOCOLS)}.")
            await _Socket(self._engine, SUBPROTOCOLS[protocol], receive, send).serve(self._services, scope)
        except _Disconnected:
            pass
        except Close as close:
            with suppress(*_SEND_FAILURES):
                await send({"type": "websocket.close", "code": close.code, "reason": close.reason})


class _Socket:
    __slots__ = ("_engine", "_operations", "_receive", "_send", "_subprotocol")

    def __init__(self, engine: Engine, subprotocol: Subprotocol, receive: Receive, send: Send) -> None:
        self._engine, self._subprotocol, self._receive, self._send = engine, subprotocol, receive, send
        self._operations: dict[str | int, asyncio.Task[None]] = {}

    async def serve(self, services: Services, scope: Scope) -> None:
        ctx = await self._authenticate(services, scope)
        await self._send_message({"type": "connection_ack"})
        tasks = [asyncio.create_task(self._listen(ctx)), asyncio.create_task(wait_until_revoked(ctx))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if tasks[0].done():
                tasks[0].result()
            raise Close(4403, "This key has been revoked.")
        finally:
            tasks += self._operations.values()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _authenticate(self, services: Services, scope: Scope) -> Context:
        try:
            async with asyncio.timeout(_INIT_SECONDS):
                message = await self._next_message()
        except TimeoutError:
            raise Close(4408, "Connection initialisation timeout") from None
        if message["type"] != "connection_init":
            known = message["type"] in (self._subprotocol.start, self._subprotocol.stop)
            raise Close(4401 if known else 4400, "Send connection_init first.")
        try:
            ctx = await authenticate_request(services, scope, find_authorization(message.get("payload")), cookie=True)
            ctx.require()
        except Exception as error:
            public = report_error(error)
            code = 1013 if isinstance(public, RetryLater) else 4403
            raise Close(code, f"{public.code}: {public.message}"[:120]) from None
        # An Idempotency-Key header on the handshake would deduplicate every report sent over this socket into one.
        return replace(ctx, origin=replace(ctx.origin, idempotency_key=None))

    async def _listen(self, ctx: Context) -> None:
        while True:
            message = await self._next_message()
            if message["type"] == self._subprotocol.start:
                await self._start(ctx, read_id(message), message.get("payload"))
            elif message["type"] == self._subprotocol.stop:
                await self._stop(read_id(message))
            elif message["type"] == "connection_init":
                raise Close(4429, "Too many initialisation requests")
            elif not self._subprotocol.legacy:
                raise Close(4400, "Unknown message type.")

    async def _next_message(self) -> dict[str, Any]:
        """Return the next message, handling ping, pong and connection_terminate here."""
        while True:
            event = await self._receive()
            if event["type"] != "websocket.receive":
                raise _Disconnected
            message = read_message(event.get("text") or event.get("bytes") or "")
            if message["type"] == "connection_terminate":
                raise Close(1000, "")
            if message["type"] == "ping":
                await self._send_message({"type": "pong"})
            elif message["type"] != "pong":
                return message

    async def _start(self, ctx: Context, operation_id: str | int, payload: object) -> None:
        if operation_id in self._operations:
            if not self._subprotocol.legacy:
                raise Close(4409, "A subscriber with this id already exists.")
            self._operations.pop(operation_id).cancel()
        try:
            apply_rate_limit(ctx)
            if len(self._operations) >= MAX_OPERATIONS:
                raise TooLarge(f"One socket may run {MAX_OPERATIONS} operations at a time.")
            # With a context of its own, each operation has a request's quotas.
            operation = self._engine.prepare(replace(ctx), Parameters.parse(payload))
        except Exception as error:
            await self._send_message(self._error(operation_id, OperationError.from_exception(error)))
        else:
            self._operations[operation_id] = asyncio.create_task(self._run(operation_id, operation))
        # Yield, so that the operation starts before the next message is read and other sockets are not starved.
        await asyncio.sleep(0)

    async def _stop(self, operation_id: str | int) -> None:
        if task := self._operations.pop(operation_id, None):
            task.cancel()
            if self._subprotocol.legacy:
                await self._send_message({"id": operation_id, "type": "complete"})

    async def _run(self, operation_id: str | int, operation: Operation) -> None:
        opening = f'{{"id":{dumps(operation_id).decode()},"type":"{self._subprotocol.result}","payload":'
        try:
            await stream_results(operation, lambda results: self._write(f"{opening}{text}}}" for text in results))
            ending = {"id": operation_id, "type": "complete"}
        except _Disconnected:
            return
        except Exception as error:
            if _is_shutting_down(operation.ctx):
                # The server is about to close the socket with 1012. Clients reconnect on that, but not on an error.
                return
            ending = self._error(operation_id, OperationError.from_exception(error))
        with suppress(_Disconnected):
            await self._send_message(ending)
        self._operations.pop(operation_id, None)

    def _error(self, operation_id: str | int, failure: OperationError) -> dict[str, Any]:
        payload = failure.errors[0] if self._subprotocol.legacy else failure.errors
        return {"id": operation_id, "type": "error", "payload": payload}

    async def _send_message(self, message: dict[str, Any]) -> None:
        await self._write([dumps(message).decode()])

    async def _write(self, texts: Iterable[str]) -> None:
        try:
            for text in texts:
                await self._send({"type": "websocket.send", "text": text})
        except _SEND_FAILURES as error:
            raise _Disconnected from error


def _is_shutting_down(ctx: Context) -> bool:
    try:
        ctx.services.streams.check_open()
    except RetryLater:
        return True
    return False
