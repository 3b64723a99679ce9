"""The server's HTTP protocol."""

from domain.common.errors import InvalidInput
from transport.coalescing import CoalescingProtocol
from transport.responses import error_response

# The limit is httptools's own.
_UNREADABLE = "This is not valid HTTP, or its URL is longer than 65,535 bytes."


class HttpProtocol(CoalescingProtocol):
    def send_400_response(self, msg: str) -> None:
        """Refuse a request that cannot be parsed in the form of every other error. uvicorn would send plain text."""
        response = error_response(InvalidInput(_UNREADABLE))
        head = [b"HTTP/1.1 400 Bad Request", b"connection: close", *map(b": ".join, response.raw_headers)]
        self.transport.write(b"\r\n".join([*head, b"", response.body]))
        self.transport.close()
