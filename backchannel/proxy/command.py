"""The command line of `backchannel proxy`, which has the options of `wrap`."""

import argparse
import asyncio
import socket
from collections.abc import Callable, Sequence

from uvicorn.loops.auto import auto_loop_factory
from yarl import URL

from backchannel.proxy.server import serve
from backchannel_client.gateway.command import channel_parser, open_channel
from backchannel_client.service import Service
from domain.common.errors import InvalidInput

DEFAULT_PORT = 8401


def proxy_parser(prog: str) -> argparse.ArgumentParser:
    description = "Serve a Streamable HTTP MCP server's origin on another port, and add the feedback channel to it."
    parser = channel_parser(prog, "UPSTREAM_URL [OPTIONS]", description)
    option = parser.add_argument
    option("upstream", type=_endpoint, metavar="UPSTREAM_URL", help="The server's MCP endpoint.")
    option("--host", default="127.0.0.1", metavar="ADDRESS", help="The address to listen on. Default: %(default)s.")
    option("--port", type=int, default=DEFAULT_PORT, metavar="N", help="0 takes a free one. Default: %(default)s.")
    return parser


def main(argv: Sequence[str], prog: str, find_service: Callable[[], Service]) -> None:
    parser = proxy_parser(prog)
    options = vars(parser.parse_args(argv))
    endpoint, host, port = (options.pop(name) for name in ("upstream", "host", "port"))
    channel = open_channel(parser, options, find_service(), f"proxy {endpoint}")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InvalidInput(f"Cannot listen on {host}, port {port}: {error}") from None
    with listener:
        address = URL.build(scheme="http", host=host, port=listener.getsockname()[1], path=endpoint.path)
        if address.origin() == endpoint.origin():
            parser.error("the proxy would forward to itself; choose another --port")
        print(f"Backchannel is serving {endpoint} at {address}", flush=True)
        channel.start()
        with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
            runner.run(serve(listener, endpoint, channel))


def _endpoint(text: str) -> URL:
    url = URL(text) if "://" in text else URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise argparse.ArgumentTypeError("must be like http://127.0.0.1:3000/mcp")
    if url.user or url.password or url.query_string:
        raise argparse.ArgumentTypeError("must have no credentials or query, since each caller sends its own")
    return url
