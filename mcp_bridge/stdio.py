"""Carries MCP between standard streams and a running server.

Each request goes on byte for byte, so the server's intake sees just what the client wrote.
"""

import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

from domain.common.errors import BackchannelError, public_error
from domain.common.jsontext import dumps
from mcp_bridge.jsonrpc import Request, parse_request, refusal_reply
from mcp_bridge.upstream import Upstream

_REQUESTS_AT_ONCE = 16


def bridge(lines: Iterable[bytes], output: BinaryIO, upstream: Upstream) -> None:
    """Returns when the lines have ended and every request has had its reply."""
    writing = threading.Lock()
    free = threading.Semaphore(_REQUESTS_AT_ONCE)

    def write(reply: bytes) -> None:
        with writing:
            output.write(reply + b"\n")
            output.flush()

    def relay(request: Request, line: bytes) -> None:
        try:
            write(upstream.reply_to(request, line))
        except Exception as error:
            # The pool would swallow it, and the client would wait for ever.
            write(dumps(refusal_reply(request, public_error(error))))
        finally:
            free.release()

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for line in filter(None, map(bytes.strip, lines)):
            try:
                request = parse_request(line)
            except BackchannelError as error:
                write(dumps(refusal_reply(None, error)))
                continue
            if request is not None:
                free.acquire()
                relayed = pool.submit(relay, request, line)
                if request.method == "initialize":
                    # Later requests need the headers that its reply settles.
                    relayed.exception()
