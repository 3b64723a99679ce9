"""One HTTP request to the MCP endpoint and its response, read by the relay."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress
from typing import Any, NamedTuple

from aiohttp import ClientError, ClientResponse, web
from multidict import CIMultiDict

from backchannel.proxy import events
from backchannel.proxy.upstream import Upstream, stream_response, whole_response
from backchannel_client import jsontext, tools, wire
from backchannel_client.definition import DEFINITION
from backchannel_client.gateway.relay import HostServer, Relay, Request, encode
from backchannel_client.jsontext import dig
from backchannel_client.listing import Listing
from backchannel_client.log import logger
from backchannel_client.outcomes import CALL_TOOL, Failure

# A longer message passes unread, so that the memory for one request is bounded.
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
_EVENT_STREAM = "text/event-stream"
_LISTING_SECONDS = DEFINITION["gateway"]["list_tools_timeout_seconds"]
_INVALID_PARAMS = DEFINITION["kinds"]["invalid_params_code"]


class _Caller(NamedTuple):
    """An HTTP request as `Origin` reads one."""

    headers: Mapping[str, str]
    query_params: Mapping[str, str]
    client: tuple[str | None]


class _Refused(Exception):
    """The server would not list its tools for this caller."""

    def __init__(self, response: web.Response) -> None:
        self.response = response


class Exchange:
    def __init__(self, upstream: Upstream, relay: Relay, host: HostServer, http: web.BaseRequest) -> None:
        self._upstream = upstream
        self._relay = relay
        self._host = host
        self._http = http
        self._headers = upstream.headers_for(http)
        # The relay has to read the answer.
        self._headers["Accept-Encoding"] = "identity"
        self._request: Request | None = None
        self._is_resumable = False
        self._cors_headers: dict[str, str] = {}

    async def send(self) -> ClientResponse | web.Response:
        """Forward the request, and return the server's response. A call of our own tools is answered here."""
        body = await _read_up_to_limit(self._http.content.iter_any()) if self._http.body_exists else None
        caller = _Caller(self._http.headers, self._http.query, (self._http.remote,))
        message = jsontext.loads(body) if isinstance(body, bytes) else None
        if request := self._relay.read_request(message, caller):
            if self._relay.may_be_ours(request) and (own := await self._serve_own(request)) is not None:
                return own
            self._request = request
            self._relay.track(request)
        return await self._upstream.send(self._http, self._headers, body)

    async def respond(self, response: ClientResponse) -> web.StreamResponse:
        is_readable = response.headers.get("Content-Encoding", "identity") == "identity"
        if is_readable and response.content_type == _EVENT_STREAM:
            async with aclosing(self._relayed_events(response)) as relayed:
                sent = await stream_response(self._http, response, relayed)
            self.fail("the server closed the stream without an answer")
            return sent
        if not (is_readable and self._request):
            self._forget()
            return await stream_response(self._http, response)
        body = await _read_up_to_limit(response.content.iter_any())
        if not isinstance(body, bytes):
            self._forget()
            return await stream_response(self._http, response, body)
        message = jsontext.loads(body)
        # Revision 2026-07-28 sends these two errors with a 4xx. Any other 4xx refuses the caller, and is no failure.
        is_answer = dig(message, "error", "code") in (_INVALID_PARAMS, wire.METHOD_NOT_FOUND)
        changed = await self._relayed(message) if is_answer or not 300 <= response.status < 500 else None
        if response.status >= 500:
            self.fail(f"the server answered HTTP {response.status}")
        self._forget()
        return whole_response(response, body) if changed is None else whole_response(response, changed, 200)

    def fail(self, cause: str) -> None:
        """Record a call that has got no answer, unless the client can still fetch one on another stream."""
        if self._request is None or self._is_resumable:
            return
        call, listing = self._request.call, self._host.listing
        # The server has vouched for neither the caller nor the name, and made-up names would fill the list of tools.
        if call and call.method == CALL_TOOL and listing and listing.schemas and call.label not in listing.schemas:
            self._forget()
        self._relay.fail(self._request, Failure(cause, kind="error"))

    def hang_up(self) -> None:
        """Closing the connection cancels a call, unless the client can resume the stream."""
        if not self._is_resumable:
            self._relay.cancel(self._request)
            self._forget()

    def _forget(self) -> None:
        if self._request:
            self._relay.untrack(self._request)

    async def _relayed_events(self, response: ClientResponse) -> AsyncGenerator[bytes]:
        async for event in events.split_events(response.content.iter_any(), MAX_MESSAGE_BYTES):
            changed = None
            if len(event) > MAX_MESSAGE_BYTES:
                self._forget()
            elif self._relay.awaits_messages:
                self._is_resumable |= "Mcp-Session-Id" in self._headers and events.has_id(event)
                changed = await self._relayed(jsontext.loads(events.data_of(event)))
            yield event if changed is None else events.with_data(event, changed)

    async def _relayed(self, message: Any) -> bytes | None:
        """Show the relay a message from the server, and return what is to be sent in its place."""
        try:
            if (answer := self._relay.read_answer(message)) is None:
                return None
            if answer.needs_listing and self._http.method == "POST":
                with suppress(_Refused, ClientError, TimeoutError):
                    await asyncio.wait_for(self._fetch_listing(answer.request), _LISTING_SECONDS)
            changed = self._relay.finish(answer)
            return None if changed is None else encode(changed)
        except Exception:
            logger.exception("Backchannel could not read a message, and passed it on as it was.")
            return None

    async def _serve_own(self, request: Request) -> web.Response | None:
        """List the server's tools as this caller, every time. That shows both who may call, and whose the name is."""
        try:
            tool = self._relay.own_tool(request, await self._fetch_listing(request))
        except _Refused as refusal:
            return refusal.response
        if tool is None:
            return None
        is_quick = tool == tools.SUBMIT
        answer = (
            self._relay.serve(tool, request) if is_quick else await asyncio.to_thread(self._relay.serve, tool, request)
        )
        return web.Response(body=encode(answer), content_type="application/json", headers=self._cors_headers)

    async def _fetch_listing(self, cause: Request) -> Listing:
        listing, headers = Listing(), _listing_headers(self._headers)
        for cursor in listing.cursors():
            asking = wire.listing_request(cause.params, cursor)
            async with await self._upstream.send(self._http, headers, encode(asking)) as response:
                body = await _answer_in(response, asking["id"])
            message = jsontext.loads(body)
            has_no_tools = dig(message, "error", "code") == wire.METHOD_NOT_FOUND and response.status in (200, 404)
            if not (has_no_tools or (response.status == 200 and isinstance(dig(message, "result"), dict))):
                as_callers = body.replace(jsontext.dumps(asking["id"]).encode(), jsontext.dumps(cause.id).encode())
                refusal = whole_response(response, as_callers)
                if response.content_type == _EVENT_STREAM:
                    refusal.content_type = "application/json"
                raise _Refused(refusal)
            listing.add(dig(message, "result"))
            self._host.info = wire.server_info(dig(message, "result")) or self._host.info
            # A browser may read our answer if it may read the server's.
            self._cors_headers = {
                name: value for name, value in response.headers.items() if name.lower().startswith("access-control-")
            }
        self._relay.keep_listing(listing)
        return listing


async def _read_up_to_limit(chunks: AsyncIterator[bytes]) -> bytes | AsyncIterator[bytes]:
    """Return the whole body or, if it is longer than a message may be, all of its chunks."""
    read = bytearray()

    async def everything() -> AsyncIterator[bytes]:
        yield bytes(read)
        async for rest in chunks:
            yield rest

    async for chunk in chunks:
        read += chunk
        if len(read) > MAX_MESSAGE_BYTES:
            return everything()
    return bytes(read)


async def _answer_in(response: ClientResponse, request_id: str) -> bytes:
    if response.content_type != _EVENT_STREAM:
        return await response.read()
    async for event in events.split_events(response.content.iter_any(), MAX_MESSAGE_BYTES):
        if dig(jsontext.loads(data := events.data_of(event)), "id") == request_id:
            return data
    return b""


def _listing_headers(callers: CIMultiDict[str]) -> CIMultiDict[str]:
    """Revision 2026-07-28 repeats a request's method, name and some arguments in its headers."""
    dropped = ("content-length", "mcp-name", "mcp-param-")
    headers = CIMultiDict((name, value) for name, value in callers.items() if not name.lower().startswith(dropped))
    if "Mcp-Method" in headers:
        headers["Mcp-Method"] = "tools/list"
    return headers
