"""GraphQL over a WebSocket, by graphql-transport-ws or the legacy graphql-ws.

Strawberry's own handlers execute and encode every event once for each subscriber, which is most of a delivery's cost.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from starlette.types import Receive, Scope, Send

from domain.errors import BackchannelError, RetryLater, TooLarge
from domain.jsontext import dumps, loads
from domain.repairs import storable
from resolvers.access import charge, until_revoked
from resolvers.context import Context, Services
from schema.engine.errors import Refused
from schema.engine.fanout import stream_results
from schema.engine.operations import Engine, Operation, Parameters
from transport.admission import admit
from transport.responses import refusal

MAX_OPERATIONS = 100
_INIT_SECONDS = 10
_MAX_ID_LENGTH = 256


@dataclass(frozen=True, slots=True)
class _Dialect:
    start: str
    stop: str
    result: str
    legacy: bool


_DIALECTS = {
    "graphql-transport-ws": _Dialect(start="subscribe", stop="complete", result="next", legacy=False),
    "graphql-ws": _Dialect(start="start", stop="stop", result="data", legacy=True),
}


class _Close(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code, self.reason = code, reason


class SocketEndpoint:
    def __init__(self, services: Services, engine: Engine) -> None:
        self._services = services
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        protocol = next((name for name in scope["subprotocols"] if name in _DIALECTS), None)
        await receive()
        # OSError is how an ASGI server says that the client has gone.
        with suppress(OSError):
            await send({"type": "websocket.accept", "subprotocol": protocol})
            try:
                if protocol is None:
                    raise _Close(4406, f"Use the subprotocol {' or '.join(_DIALECTS)}.")
                await _Socket(self._engine, _DIALECTS[protocol], receive, send).serve(self._services, scope)
            except _Close as close:
                await send({"type": "websocket.close", "code": close.code, "reason": close.reason})


class _Socket:
    __slots__ = ("_dialect", "_engine", "_operations", "_receive", "_send")

    def __init__(self, engine: Engine, dialect: _Dialect, receive: Receive, send: Send) -> None:
        self._engine, self._dialect, self._receive, self._send = engine, dialect, receive, send
        self._operations: dict[str | int, asyncio.Task[None]] = {}

    async def serve(self, services: Services, scope: Scope) -> None:
        ctx = await self._admit(services, scope)
        await self._say({"type": "connection_ack"})
        tasks = [asyncio.create_task(self._listen(ctx)), asyncio.create_task(until_revoked(ctx))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if tasks[0].done():
                tasks[0].result()
            raise _Close(4403, "This key has been revoked.")
        finally:
            tasks += self._operations.values()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _admit(self, services: Services, scope: Scope) -> Context:
        try:
            async with asyncio.timeout(_INIT_SECONDS):
                message = await self._next_message()
        except TimeoutError:
            raise _Close(4408, "Connection initialisation timeout") from None
        if message["type"] != "connection_init":
            known = message["type"] in (self._dialect.start, self._dialect.stop)
            raise _Close(4401 if known else 4400, "Send connection_init first.")
        try:
            ctx = await admit(services, scope, _authorization(message.get("payload")), cookie=True)
            ctx.require()
        except Exception as error:
            shown = refusal(error)
            raise _Close(
                1013 if isinstance(shown, RetryLater) else 4403, f"{shown.code}: {shown.message}"[:120]
            ) from None
        # A header of the handshake would make every report sent over this socket the same one.
        return replace(ctx, origin=replace(ctx.origin, idempotency_key=None))

    async def _listen(self, ctx: Context) -> None:
        while True:
            message = await self._next_message()
            if message["type"] == self._dialect.start:
                await self._start(ctx, _operation_id(message), message.get("payload"))
            elif message["type"] == self._dialect.stop:
                await self._stop(_operation_id(message))
            elif message["type"] == "connection_init":
                raise _Close(4429, "Too many initialisation requests")
            elif not self._dialect.legacy:
                raise _Close(4400, "Unknown message type.")

    async def _next_message(self) -> dict[str, Any]:
        """Deals itself with those that may come at any time."""
        while True:
            event = await self._receive()
            if event["type"] != "websocket.receive":
                raise ConnectionResetError
            try:
                message = loads(event.get("text") or event.get("bytes") or "")
            except BackchannelError:
                message = None
            if not isinstance(message, dict) or "type" not in message:
                raise _Close(4400, "A message must be a JSON object with a type.")
            if message["type"] == "connection_terminate":
                raise _Close(1000, "")
            if message["type"] == "ping":
                await self._say({"type": "pong"})
            elif message["type"] != "pong":
                return message

    async def _start(self, ctx: Context, operation_id: str | int, payload: object) -> None:
        if operation_id in self._operations:
            if not self._dialect.legacy:
                raise _Close(4409, "A subscriber with this id already exists.")
            self._operations.pop(operation_id).cancel()
        try:
            charge(ctx)
            if len(self._operations) >= MAX_OPERATIONS:
                raise TooLarge(f"One socket may run {MAX_OPERATIONS} operations at a time.")
            operation = self._engine.prepare(ctx, Parameters.parse(payload))
        except Exception as error:
            await self._say(self._error(operation_id, Refused.because(error)))
        else:
            self._operations[operation_id] = asyncio.create_task(self._run(operation_id, operation))
        # Lets the operation begin before the next message is read, and other sockets have their turn.
        await asyncio.sleep(0)

    async def _stop(self, operation_id: str | int) -> None:
        if task := self._operations.pop(operation_id, None):
            task.cancel()
            if self._dialect.legacy:
                await self._say({"id": operation_id, "type": "complete"})

    async def _run(self, operation_id: str | int, operation: Operation) -> None:
        opening = f'{{"id":{dumps(operation_id).decode()},"type":"{self._dialect.result}","payload":'
        try:
            await stream_results(operation, lambda result: self._write(f"{opening}{result}}}"))
            ending = {"id": operation_id, "type": "complete"}
        except OSError:
            return
        except Exception as error:
            if _stopping(operation.ctx):
                # The server is about to close the socket with 1012. Clients reconnect on that, but not on an error.
                return
            ending = self._error(operation_id, Refused.because(error))
        with suppress(OSError):
            await self._say(ending)
        self._operations.pop(operation_id, None)

    def _error(self, operation_id: str | int, refused: Refused) -> dict[str, Any]:
        payload = refused.errors[0] if self._dialect.legacy else refused.errors
        return {"id": operation_id, "type": "error", "payload": payload}

    async def _say(self, message: dict[str, Any]) -> None:
        await self._write(dumps(message).decode())

    async def _write(self, text: str) -> None:
        try:
            await self._send({"type": "websocket.send", "text": text})
        except RuntimeError as error:
            # uvicorn's answer between closing a socket itself and learning that it is closed.
            raise ConnectionResetError from error


def _stopping(ctx: Context) -> bool:
    try:
        ctx.services.streams.check_open()
    except RetryLater:
        return True
    return False


def _authorization(payload: object) -> str | None:
    """Clients put it at the top of the payload or under `headers`, in either letter case."""
    if not isinstance(payload, dict):
        return None
    headers = payload.get("headers")
    given = {**(headers if isinstance(headers, dict) else {}), **payload}
    return next(
        (value for name, value in given.items() if name.lower() == "authorization" and isinstance(value, str)), None
    )


def _operation_id(message: dict[str, Any]) -> str | int:
    given = message.get("id")
    if type(given) is int or (isinstance(given, str) and len(given) <= _MAX_ID_LENGTH and storable(given) == given):
        return given
    raise _Close(4400, f"An operation's id must be text of {_MAX_ID_LENGTH} characters at most.")
