"""Drive the relay over a server's pipes. Every line that it does not change is forwarded byte for byte."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from backchannel_client import jsontext, kinds, stacks, tools, wire
from backchannel_client.channel import Channel
from backchannel_client.definition import DEFINITION
from backchannel_client.gateway.relay import Answer, HostServer, Relay, Request, encode
from backchannel_client.gateway.stderr import StderrTail
from backchannel_client.jsontext import dig
from backchannel_client.listing import Listing
from backchannel_client.log import logger
from backchannel_client.outcomes import Failure

_GATEWAY, _RULES = DEFINITION["gateway"], DEFINITION["failures"]

Send = Callable[[bytes], None]


class StdioRelay:
    """`from_client` and `from_server` are each called by one thread."""

    def __init__(self, channel: Channel, to_client: Send, to_server: Send, stderr: StderrTail) -> None:
        self._channel = channel
        self._to_client = to_client
        self._to_server = to_server
        self._stderr = stderr
        self._host = HostServer()
        self._relay = Relay(channel, self._host)
        self._has_answered = False
        # The results of our own requests go here, by id, and not to the client.
        self._asked: dict[str, SimpleQueue[Any]] = {}
        self._listing_lock = threading.Lock()
        self._answering: list[threading.Thread] = []

    def from_client(self, line: bytes) -> None:
        if request := self._relay.read_request(jsontext.loads(line)):
            if self._relay.may_be_ours(request):
                listing = self._host.listing or self._fetch_listing(request)
                if tool := self._relay.own_tool(request, listing):
                    self._serve(tool, request)
                    return
            self._relay.track(request)
        self._to_server(line)

    def from_server(self, line: bytes) -> None:
        message = jsontext.loads(line) if self._asked or self._relay.awaits_messages else None
        if (
            self._asked
            and dig(message, "method") is None
            and (waiting := self._asked.pop(str(dig(message, "id")), None))
        ):
            waiting.put(dig(message, "result"))
        elif (answer := self._relay.read_answer(message)) is None:
            self._to_client(line)
        elif answer.needs_listing or _is_bare_crash(answer):
            # This thread must go on reading, since the server's list arrives through it.
            self._in_background(lambda: self._look_up_and_deliver(answer, line))
        else:
            self._deliver(answer, line)

    def wait_for_answers(self) -> None:
        for thread in self._answering.copy():
            thread.join()

    def server_ended(self, cause: str, *, is_failure: bool, was_stopped: bool) -> None:
        """Record what the server's end means. `was_stopped` says that the client closed its input or sent a signal."""
        for waiting in self._asked.copy().values():
            waiting.put(None)
        self.wait_for_answers()
        unanswered = list(self._relay.pending.values())
        calls = [request for request in unanswered if request.call]
        if not self._has_answered and not calls and (is_failure or (unanswered and not was_stopped)):
            # Before any call, the exception's message can't hold an argument.
            raised = self._stderr.exception()
            text = f"{raised.message} ({cause})" if raised and raised.message else cause
            self._channel.recorder.server_failed(_RULES["starting"], _crash(text, raised), self._relay.origin())
        elif was_stopped:
            for request in calls:
                self._relay.cancel(request)
        elif calls:
            for request in calls:
                self._relay.fail(request, _crash(cause, self._logged_during(request)))
        elif is_failure:
            raised = self._stderr.exception(since=time.perf_counter() - _GATEWAY["last_words_seconds"])
            self._channel.recorder.server_failed(_RULES["running"], _crash(cause, raised), self._relay.origin())

    def _deliver(self, answer: Answer, line: bytes, raised: stacks.Raised | None = None) -> None:
        self._has_answered = True
        changed = self._relay.finish(answer, raised)
        self._to_client(line if changed is None else encode(changed) + b"\n")

    def _look_up_and_deliver(self, answer: Answer, line: bytes) -> None:
        try:
            if answer.needs_listing:
                self._fetch_listing(answer.request)
            raised = None
            if _is_bare_crash(answer):
                # The server logged the exception before it answered, but on another pipe.
                time.sleep(_GATEWAY["stderr_wait_seconds"])
                raised = self._logged_during(answer.request)
            self._deliver(answer, line, raised)
        except Exception:
            logger.exception("Backchannel could not read a message, and passed it on as it was.")
            self._to_client(line)

    def _logged_during(self, request: Request) -> stacks.Raised | None:
        return self._stderr.exception(since=request.call.started) if request.call else None

    def _fetch_listing(self, cause: Request) -> Listing:
        """Ask the server for its tools, for a client that has not listed them on this connection."""
        with self._listing_lock:
            if cause.call and self._host.listing:
                return self._host.listing
            listing, deadline = Listing(), time.monotonic() + _GATEWAY["list_tools_timeout_seconds"]
            with suppress(Empty):
                for cursor in listing.cursors() if self._host.offers_tools is not False else ():
                    request = wire.listing_request(cause.params, cursor)
                    results = self._asked[request["id"]] = SimpleQueue()
                    self._to_server(encode(request) + b"\n")
                    listing.add(results.get(timeout=max(0, deadline - time.monotonic())))
            self._relay.keep_listing(listing)
            return listing

    def _serve(self, tool: str, request: Request) -> None:
        def answer() -> None:
            self._to_client(encode(self._relay.serve(tool, request)) + b"\n")

        if tool == tools.SUBMIT:
            answer()
        else:
            self._in_background(answer)

    def _in_background(self, work: Callable[[], None]) -> None:
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._answering.append(thread)
        for ended in [earlier for earlier in self._answering if not earlier.is_alive()]:
            with suppress(ValueError):
                self._answering.remove(ended)


def _is_bare_crash(answer: Answer) -> bool:
    return answer.failure is not None and kinds.reads_as_crash(answer.failure.text)


def _crash(text: str, raised: stacks.Raised | None) -> Failure:
    return Failure(text, raised=raised, kind="crash")
