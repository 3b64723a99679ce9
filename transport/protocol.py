"""The server's HTTP protocol. This is the only use of uvicorn's private parts, and the reason for its version cap."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from domain.common.errors import InvalidInput
from transport.responses import error_response

# A larger buffer is flushed at once, so that the real transport's flow control applies to a stalled reader.
_MAX_BUFFER_BYTES = 16 * 1024
# The limit is httptools's own.
_UNREADABLE = "This is not valid HTTP, or its URL is longer than 65,535 bytes."


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        coalescing = _CoalescingTransport(cast(asyncio.Transport, transport))
        super().connection_made(cast(asyncio.Transport, coalescing))

    def send_400_response(self, msg: str) -> None:
        """Refuse a request that cannot be parsed in the form of every other error. uvicorn would send plain text."""
        response = error_response(InvalidInput(_UNREADABLE))
        head = [b"HTTP/1.1 400 Bad Request", b"connection: close", *map(b": ".join, response.raw_headers)]
        self.transport.write(b"\r\n".join([*head, b"", response.body]))
        self.transport.close()


class _CoalescingTransport:
    """Joins a connection's writes within one event loop iteration. WebSockets inherit it from their handshake.

    ASGI sends one message at a time, and a system call for each is a third of the cost of delivering an event.
    """

    __slots__ = ("_buffer", "_loop", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._loop = asyncio.get_running_loop()
        self._buffer = bytearray()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._buffer:
            self._loop.call_soon(self._flush)
        self._buffer += data
        if len(self._buffer) > _MAX_BUFFER_BYTES:
            self._flush()

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        data, self._buffer = self._buffer, bytearray()
        if data and not self._transport.is_closing():
            self._transport.write(data)
