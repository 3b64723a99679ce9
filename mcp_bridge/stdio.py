"""The bridge between an MCP client on standard streams and a running server.

Each request is forwarded byte for byte, so the server's intake sees just what the client wrote.
"""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from domain.common.errors import BackchannelError, public_error
from domain.common.jsontext import dumps
from mcp_bridge.jsonrpc import Request, parse_request, refusal_reply
from mcp_bridge.upstream import Upstream

_MAX_CONCURRENT_REQUESTS = 16


def bridge(lines: Iterable[bytes], output: BinaryIO, upstream: Upstream) -> None:
    """Relay each request concurrently, and return when the input has ended and every reply is written."""
    output_lock = threading.Lock()
    slots = threading.Semaphore(_MAX_CONCURRENT_REQUESTS)

    def write(reply: bytes) -> None:
        with output_lock:
            output.write(reply + b"\n")
            output.flush()

    def relay(request: Request, line: bytes) -> None:
        try:
            write(upstream.reply_to(request, line))
        except Exception as error:
            # The pool would swallow the exception, and the client would wait for ever.
            write(dumps(refusal_reply(request, public_error(error))))
        finally:
            slots.release()

    with ThreadPoolExecutor(_MAX_CONCURRENT_REQUESTS) as pool:
        for line in filter(None, map(bytes.strip, lines)):
            try:
                request = parse_request(line)
            except BackchannelError as error:
                write(dumps(refusal_reply(None, error)))
                continue
            if request is not None:
                slots.acquire()
                relayed = pool.submit(relay, request, line)
                if request.method == "initialize":
                    # Wait, because later requests need the revision and session id from this reply.
                    relayed.exception()
