"""Inspect the messages between a client and the wrapped server, to add our tools and report failed calls.

Every other line is forwarded byte for byte, whether or not it is JSON.
"""

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from backchannel_client import jsontext, outcomes, tools, wire
from backchannel_client.channel import Channel
from backchannel_client.definition import DEFINITION
from backchannel_client.jsontext import dig
from backchannel_client.outcomes import Failure, ToolCall
from backchannel_client.sessions import Origin

_TRACKED_METHODS = (*wire.HANDSHAKE_METHODS, "tools/list", "tools/call")

Send = Callable[[bytes], None]


@dataclass(frozen=True)
class _PendingRequest:
    method: str
    params: Any
    # The response goes here, and not to the client, when the relay itself made the request.
    answer: SimpleQueue[Any] | None = None
    call: ToolCall | None = None


class Relay:
    """`from_client` and `from_server` are each called by one thread."""

    def __init__(self, channel: Channel, to_client: Send, to_server: Send) -> None:
        self._channel = channel
        self._to_client = to_client
        self._to_server = to_server
        self._pending: dict[Any, _PendingRequest] = {}
        self._diagnostics_threads: list[threading.Thread] = []
        self._client_name: Any = None
        self._server_info: Any = None
        self._offers_tools = True
        self._host_tools: set[str] | None = None
        self._listed_names: set[str] = set()
        self._appended = False

    def from_client(self, line: bytes) -> None:
        message = jsontext.loads(line)
        method, params, request_id = dig(message, "method"), dig(message, "params"), _hashable_id(dig(message, "id"))
        if method == "notifications/cancelled":
            self._cancel_call(_hashable_id(dig(params, "requestId")))
        elif method in _TRACKED_METHODS and request_id is not None:
            if method == "initialize":
                self._client_name = dig(params, "clientInfo", "name")
            if method == "tools/call" and (tool := self._match_own_tool(params)):
                self._serve(tool, request_id, params)
                return
            call = ToolCall(dig(params, "name"), dig(params, "arguments")) if method == "tools/call" else None
            self._pending[request_id] = _PendingRequest(method, params, call=call)
        self._to_server(line)

    def from_server(self, line: bytes) -> None:
        message: Any = jsontext.loads(line) if self._pending else None
        # The server numbers its own requests, so a matching id alone does not make a line a response.
        is_response = isinstance(message, dict) and "method" not in message
        request = self._pop_request(message.get("id")) if is_response else None
        if request is None:
            self._to_client(line)
            return
        self._record_server_info(request, message.get("result"))
        if request.answer:
            request.answer.put(message.get("result"))
        elif result := self._extended_result(request, message):
            self._reply(message["id"], result)
        else:
            self._to_client(line)

    def wait_for_diagnostics(self) -> None:
        for thread in self._diagnostics_threads:
            thread.join()

    def end_pending_calls(self, cause: str | None) -> None:
        """Record the calls that the server left unanswered. With no `cause`, it was the client that stopped it."""
        for request in self._pending.copy().values():
            if request.call and cause:
                self._channel.call_ended(request.call, Failure(cause), self._origin(request.params))
            elif request.call:
                self._channel.call_cancelled(request.call, self._origin(request.params))

    def _pop_request(self, response_id: Any) -> _PendingRequest | None:
        request = self._pending.pop(_hashable_id(response_id), None)
        if request is None and isinstance(response_id, str | int):
            # Some servers answer the id 1 as "1", or the reverse, and clients accept that.
            for request_id in self._pending.copy():
                if str(request_id) == str(response_id):
                    return self._pending.pop(request_id, None)
        return request

    def _cancel_call(self, request_id: Any) -> None:
        """Stop tracking a cancelled call, so that an error in reply to it is not reported."""
        if (request := self._pending.get(request_id)) and request.call and self._pending.pop(request_id, None):
            self._channel.call_cancelled(request.call, self._origin(request.params))

    def _record_server_info(self, request: _PendingRequest, result: Any) -> None:
        from_handshake = dig(result, "serverInfo") if request.method in wire.HANDSHAKE_METHODS else None
        self._server_info = wire.server_info(result) or from_handshake or self._server_info

    def _extended_result(self, request: _PendingRequest, answer: dict[str, Any]) -> dict[str, Any] | None:
        """Return the result to send in place of the server's, or None to forward the response unchanged."""
        result, code = answer.get("result"), dig(answer, "error", "code")
        if request.call:
            if (error := answer.get("error")) is None:
                failure = outcomes.of_result(result)
            else:
                failure = outcomes.of_error_response(code, dig(error, "message") or error, dig(error, "data"))
            self._channel.call_ended(request.call, failure, self._origin(request.params))
        elif request.method == "tools/list":
            if result is None and (code == wire.METHOD_NOT_FOUND or not self._offers_tools):
                result = wire.empty_listing(request.params, self._server_info)
            return self._extended_page(request.params, result) if isinstance(dig(result, "tools"), list) else None
        elif isinstance(result, dict):
            self._offers_tools = dig(result, "capabilities", "tools") is not None
            return wire.extend_handshake(self._channel, result)
        return None

    def _extended_page(self, params: Any, page: Any) -> dict[str, Any] | None:
        """Append our tools to the last page, when every name that could clash is known.

        An empty cursor means "no more" to some clients and is followed by others. Our tools go on the page that has
        one, and not again on the pages after it.
        """
        names, cursor = wire.tool_names(page), dig(params, "cursor")
        if cursor is None or (cursor == "" and (not names or names & self._listed_names)):
            self._listed_names, self._appended = set(), False
        self._listed_names |= names
        if page.get("nextCursor"):
            return None
        self._host_tools = set(self._listed_names)
        if self._appended:
            return None
        self._appended = page.get("nextCursor") == ""
        return {**page, "tools": [*page["tools"], *self._channel.definitions(self._host_tools)]}

    def _match_own_tool(self, params: Any) -> str | None:
        name = dig(params, "name")
        if not tools.candidate(name):
            return None
        if self._host_tools is None:
            self._host_tools = self._fetch_tool_names(params)
            self._channel.definitions(self._host_tools)
        return tools.own_tool(name, self._host_tools)

    def _fetch_tool_names(self, client_params: Any) -> set[str]:
        """Ask the server for its tools' names, for a client that calls one of ours without listing first."""
        names: set[str] = set()
        page = None
        deadline = time.monotonic() + DEFINITION["gateway"]["list_tools_timeout_seconds"]
        for _ in range(wire.MAX_PAGES if self._offers_tools else 0):
            request_id, params = (
                f"backchannel-{uuid.uuid4()}",
                wire.listing_params(client_params, dig(page, "nextCursor")),
            )
            answer: SimpleQueue[Any] = SimpleQueue()
            self._pending[request_id] = _PendingRequest("tools/list", params, answer)
            self._to_server(_encode_message(request_id, method="tools/list", params=params))
            try:
                page = answer.get(timeout=max(0, deadline - time.monotonic()))
            except Empty:
                break
            names |= wire.tool_names(page)
            if not dig(page, "nextCursor"):
                break
        return names

    def _serve(self, tool: str, request_id: Any, params: Any) -> None:
        def answer(result: dict[str, Any]) -> None:
            self._reply(request_id, wire.with_envelope(result, params, self._server_info))

        arguments = dig(params, "arguments")
        if tool == tools.SUBMIT:
            answer(self._channel.submit(arguments, self._origin(params)))
            return
        thread = threading.Thread(target=lambda: answer(self._channel.diagnose(arguments)), daemon=True)
        thread.start()
        self._diagnostics_threads = [*(earlier for earlier in self._diagnostics_threads if earlier.is_alive()), thread]

    def _reply(self, request_id: Any, result: dict[str, Any]) -> None:
        self._to_client(_encode_message(request_id, result=result))

    def _origin(self, params: Any) -> Origin:
        client = wire.client_name(params) or self._client_name
        return Origin(client, dig(self._server_info, "version"), meta=dig(params, "_meta"))


def _hashable_id(value: Any) -> Any:
    return None if isinstance(value, dict | list) else value


def _encode_message(request_id: Any, **members: Any) -> bytes:
    return jsontext.dumps({"jsonrpc": "2.0", "id": request_id, **members}).encode() + b"\n"
