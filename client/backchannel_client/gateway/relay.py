"""Inspect one connection's messages, to add our tools and record the host's calls.

The relay does no input or output. `stdio.py` drives it for `wrap`, and the server's `backchannel proxy` over HTTP.
"""

from dataclasses import dataclass, replace
from typing import Any

from backchannel_client import jsontext, outcomes, stacks, tools, wire
from backchannel_client.channel import Channel
from backchannel_client.jsontext import dig
from backchannel_client.listing import Listing
from backchannel_client.outcomes import CALL_METHODS, CALL_TOOL, Failure, ToolCall
from backchannel_client.sessions import Origin
from backchannel_client.tasks import TASK_METHODS, TASK_NOTIFICATIONS, task_in

_TRACKED_METHODS = (*CALL_METHODS, "tools/list", *wire.HANDSHAKE_METHODS, *TASK_METHODS)
# A client may neither wait for an answer nor cancel its request.
_MAX_PENDING = 10_000


@dataclass(slots=True)
class Request:
    id: Any
    method: str
    params: Any
    # The HTTP request that carried it, as `Origin` takes one.
    http: Any = None
    call: ToolCall | None = None


@dataclass(slots=True)
class Answer:
    """The server's response to a tracked request."""

    request: Request
    message: dict[str, Any]
    failure: Failure | None = None
    # Whether `finish` should wait until the server has been asked for its tools.
    needs_listing: bool = False


@dataclass
class HostServer:
    """What has been learned about the server. Relays to the same server share it."""

    info: Any = None
    # This is None until a handshake has been seen.
    offers_tools: bool | None = None
    listing: Listing | None = None


class Relay:
    def __init__(self, channel: Channel, host: HostServer) -> None:
        self._channel = channel
        self._host = host
        self.pending: dict[Any, Request] = {}
        self._client_name: Any = None
        # The pages that this connection's client has read. What a server lists may depend on who asks.
        self._listing: Listing | None = None

    def read_request(self, message: Any, http: Any = None) -> Request | None:
        """Read a message from the client. Return it as a request if it is ours to serve or to track."""
        if not isinstance(message, dict):
            return None
        method, params, request_id = message.get("method"), message.get("params"), _hashable_id(message.get("id"))
        if method == "notifications/cancelled":
            self.cancel(self.pending.get(_hashable_id(dig(params, "requestId"))))
        if method not in _TRACKED_METHODS or request_id is None:
            return None
        if method == "initialize":
            self._client_name = dig(params, "clientInfo", "name")
        call = ToolCall.of_request(method, params) if method in CALL_METHODS else None
        return Request(request_id, method, params, http, call)

    def track(self, request: Request) -> None:
        self.pending[request.id] = request
        if len(self.pending) > _MAX_PENDING:
            self.pending.pop(next(iter(self.pending.copy())), None)

    def untrack(self, request: Request) -> bool:
        return self.pending.get(request.id) is request and self.pending.pop(request.id, None) is not None

    def cancel(self, request: Request | None) -> None:
        """Stop tracking a cancelled call, so that an error in reply to it is not reported."""
        if request and request.call and self.untrack(request):
            self._channel.recorder.cancelled(request.call, self.origin(request))

    def fail(self, request: Request, failure: Failure) -> None:
        """Record a call that the server will never answer."""
        if self.untrack(request) and request.call:
            self._record(request, None, failure)

    @property
    def awaits_messages(self) -> bool:
        """Whether any message from the server could be one that `read_answer` needs to see."""
        return bool(self.pending or self._channel.recorder.tasks.running)

    def read_answer(self, message: Any) -> Answer | None:
        """Read a message from the server. Return None if it is to pass unchanged, and otherwise call `finish`."""
        if not isinstance(message, dict):
            return None
        # The server numbers its own requests, so a matching id alone does not make a message a response.
        if "method" in message:
            if message["method"] in TASK_NOTIFICATIONS:
                self._channel.recorder.task_answered(
                    "tasks/get", message.get("params"), {"result": message.get("params")}
                )
            return None
        if (request := self._pop_request(message.get("id"))) is None:
            return None
        result, answer = message.get("result"), Answer(request, message)
        from_handshake = dig(result, "serverInfo") if request.method in wire.HANDSHAKE_METHODS else None
        self._host.info = wire.server_info(result) or from_handshake or self._host.info
        if request.call:
            answer.failure = outcomes.of_response(message)
            if answer.failure:
                request.call.end()
            if request.method == CALL_TOOL and self._host.listing is None and (answer.failure or task_in(result)):
                answer.needs_listing = bool(self._host.offers_tools or wire.has_envelope(request.params))
        elif request.method == "tools/list":
            answer.needs_listing = self._read_page(request, message)
        return answer

    def finish(self, answer: Answer, raised: stacks.Raised | None = None) -> dict[str, Any] | None:
        """Return the message to send in place of the server's, or None to forward that unchanged.

        `raised` is the exception behind a failure, if the caller has found it elsewhere.
        """
        request, result = answer.request, answer.message.get("result")
        if request.call:
            self._record(request, result, answer.failure and replace(answer.failure, raised=raised))
        elif request.method in TASK_METHODS:
            self._channel.recorder.task_answered(request.method, request.params, answer.message)
        elif request.method == "tools/list":
            page = self._page_in(request, answer.message)
            if page and not page.get("nextCursor") and self._listing and self._listing.takes_our_tools(page):
                ours = self._channel.definitions(self._listing.schemas)
                return response(answer.message["id"], {**page, "tools": [*page["tools"], *ours]})
        elif isinstance(result, dict):
            self._host.offers_tools = dig(result, "capabilities", "tools") is not None
            return response(answer.message["id"], wire.extend_handshake(self._channel, result))
        return None

    def keep_listing(self, listing: Listing) -> None:
        self._listing = self._host.listing = listing

    def may_be_ours(self, request: Request) -> bool:
        return request.method == CALL_TOOL and tools.candidate(dig(request.params, "name")) is not None

    def own_tool(self, request: Request, listing: Listing) -> str | None:
        """Return the tool of ours that the request calls, given the server's own."""
        self._channel.definitions(listing.schemas)
        return tools.own_tool(dig(request.params, "name"), listing.schemas)

    def serve(self, tool: str, request: Request) -> dict[str, Any]:
        """Return the response to a call of our own tool. `get_diagnostics` blocks on Backchannel."""
        arguments = dig(request.params, "arguments")
        if tool == tools.SUBMIT:
            result = self._channel.submit(arguments, self.origin(request))
        else:
            result = self._channel.diagnose(arguments)
        return response(request.id, wire.with_envelope(result, request.params, self._host.info))

    def origin(self, request: Request | None = None) -> Origin:
        meta = dig(request and request.params, "_meta")
        client = (meta and wire.client_name(meta)) or self._client_name
        return Origin(client, dig(self._host.info, "version"), request and request.http, meta)

    def _record(self, request: Request, result: Any, failure: Failure | None) -> None:
        assert request.call
        if request.method == CALL_TOOL and (listing := self._listing or self._host.listing):
            request.call.schema = listing.schema_of(request.call.name)
        self._channel.recorder.answered(request.call, result, failure, self.origin(request))

    def _pop_request(self, response_id: Any) -> Request | None:
        request = self.pending.pop(_hashable_id(response_id), None)
        if request is None and isinstance(response_id, str | int):
            # Some servers answer the id 1 as "1", or the reverse, and clients accept that.
            for request_id in self.pending.copy():
                if str(request_id) == str(response_id):
                    return self.pending.pop(request_id, None)
        return request

    def _page_in(self, request: Request, message: dict[str, Any]) -> dict[str, Any] | None:
        page = message.get("result")
        if page is None and (
            dig(message, "error", "code") == wire.METHOD_NOT_FOUND or self._host.offers_tools is False
        ):
            return wire.empty_listing(request.params, self._host.info)
        return page if isinstance(dig(page, "tools"), list) else None

    def _read_page(self, request: Request, message: dict[str, Any]) -> bool:
        """Add a page to the client's listing. Return whether it is the last, and earlier ones were not seen here."""
        if (page := self._page_in(request, message)) is None:
            return False
        if (cursor := dig(request.params, "cursor")) is None:
            self._listing = Listing()
        if self._listing and not self._listing.is_complete and cursor == self._listing.cursor:
            self._listing.add(page)
            if self._listing.is_complete:
                self.keep_listing(self._listing)
        return not page.get("nextCursor") and not (self._listing and self._listing.is_complete)


def response(request_id: Any, result: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def encode(message: dict[str, Any]) -> bytes:
    return jsontext.dumps(message).encode()


def _hashable_id(value: Any) -> Any:
    return None if isinstance(value, dict | list) else value
