"""The proxy's HTTP server. Requests to the MCP endpoint go through the relay, and all others pass as they are."""

import asyncio
import signal
import socket

from aiohttp import ClientError, web
from yarl import URL

from backchannel.proxy.exchange import Exchange
from backchannel.proxy.upstream import MAX_HEADER_BYTES, Upstream, stream_response
from backchannel_client.channel import Channel
from backchannel_client.gateway.relay import HostServer, Relay
from backchannel_client.log import logger

_SESSION = "Mcp-Session-Id"
# A session that is forgotten goes on working, and loses only its client's name.
_MAX_SESSIONS = 10_000
_SHUTDOWN_SECONDS = 3
_NO_ANSWER = {"jsonrpc": "2.0", "id": None, "error": {"code": -32603, "message": "The MCP server did not answer."}}


class Proxy:
    def __init__(self, upstream: Upstream, channel: Channel) -> None:
        self._upstream = upstream
        self._channel = channel
        self._path = upstream.endpoint.path.rstrip("/")
        self._host = HostServer()
        self._relays: dict[str, Relay] = {}
        self._has_warned_of_path = False

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        try:
            if request.path.rstrip("/") == self._path and request.method in ("POST", "GET"):
                return await self._relay(request)
            body = request.content if request.body_exists else None
            async with await self._upstream.send(request, self._upstream.headers_for(request), body) as response:
                if response.ok:
                    self._warn_if_mcp(request)
                return await stream_response(request, response)
        except (ClientError, TimeoutError) as error:
            if request.writer.output_size and request.transport:
                # Ending the response in the usual way would pass off a part as the whole.
                request.transport.abort()
            elif request.transport:
                logger.warning("%s did not answer (%s).", self._upstream.endpoint, type(error).__name__)
            return web.json_response(_NO_ANSWER, status=502)

    def _warn_if_mcp(self, request: web.BaseRequest) -> None:
        """With a wrong path in the upstream's URL, every call would work and none would be reported."""
        accepted = request.headers.get("Accept", "")
        is_mcp = request.method == "POST" and "application/json" in accepted and "text/event-stream" in accepted
        if is_mcp and not self._has_warned_of_path:
            self._has_warned_of_path = True
            logger.warning(
                "MCP requests to %s pass without the channel, since UPSTREAM_URL is %s. Give it the endpoint's path.",
                request.rel_url.raw_path,
                self._upstream.endpoint,
            )

    async def _relay(self, request: web.BaseRequest) -> web.StreamResponse:
        session = request.headers.get(_SESSION, "")
        relay = self._relays.get(session) or Relay(self._channel, self._host)
        exchange = Exchange(self._upstream, relay, self._host, request)
        try:
            if isinstance(response := await exchange.send(), web.Response):
                return response
            async with response:
                # Only the server can begin a session, so a stranger can't crowd out the real ones.
                if response.ok and (session := response.headers.get(_SESSION, session)):
                    self._keep(session, relay)
                return await exchange.respond(response)
        except (ClientError, TimeoutError):
            if request.transport and not request.transport.is_closing():
                exchange.fail("the connection to the server failed")
            raise
        finally:
            exchange.hang_up()

    def _keep(self, session: str, relay: Relay) -> None:
        self._relays[session] = self._relays.pop(session, relay)
        if len(self._relays) > _MAX_SESSIONS:
            del self._relays[next(iter(self._relays))]


async def serve(listener: socket.socket, endpoint: URL, channel: Channel) -> None:
    """Serve until SIGINT or SIGTERM."""
    upstream, stop = Upstream(endpoint), asyncio.Event()
    server = web.Server(
        Proxy(upstream, channel).handle,
        handler_cancellation=True,
        auto_decompress=False,
        access_log=None,
        max_field_size=MAX_HEADER_BYTES,
    )
    runner = web.ServerRunner(server, shutdown_timeout=_SHUTDOWN_SECONDS)
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        await stop.wait()
    finally:
        await runner.cleanup()
        await upstream.close()
