"""Tell from a call's result, error response or exception whether the call failed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from backchannel_client import jsontext, stacks
from backchannel_client.definition import DEFINITION, LIMITS
from backchannel_client.jsontext import dig

_RULES = DEFINITION["failures"]

CALL_TOOL = "tools/call"
CALL_METHODS = (CALL_TOOL, *_RULES["other_methods"])


@dataclass(frozen=True)
class Failure:
    """`data` is a result's `structuredContent` or an error's `data`, and `code` a JSON-RPC error's code."""

    text: str
    data: Any = None
    code: Any = None
    raised: stacks.Raised | None = None
    # This is set where the kind is known without reading the text, as when the server exits.
    kind: str | None = None


@dataclass(slots=True)
class ToolCall:
    """A call of one of the host's tools, timed from when this object is made.

    With another `method`, it is the reading of a resource or a prompt, whose failures are reported but not counted.
    """

    name: Any
    arguments: Any
    schema: Any = None
    method: str = CALL_TOOL
    started: float = field(default_factory=time.perf_counter)
    ended: float | None = None

    @classmethod
    def of_request(cls, method: str, params: Any) -> "ToolCall":
        if not isinstance(params, Mapping):
            params = {}
        arguments = {"uri": params.get("uri")} if method == "resources/read" else params.get("arguments")
        return cls(params.get("name"), arguments, None, method)

    @property
    def label(self) -> str:
        """What failed, as a report's description names it."""
        return str(self.name)[: LIMITS["label_length"]] if self.method == CALL_TOOL else self.method

    @property
    def seconds(self) -> float:
        return (self.ended or time.perf_counter()) - self.started

    def end(self) -> None:
        self.ended = self.ended or time.perf_counter()


def of_response(response: Mapping[str, Any]) -> Failure | None:
    """Read a message that has a `result` or an `error`."""
    if (error := response.get("error")) is None:
        return of_result(response.get("result"))
    return of_error_response(dig(error, "code"), dig(error, "message") or error, dig(error, "data"))


def of_result(result: Any) -> Failure | None:
    if not isinstance(result, dict) or result.get("isError") is not True:
        return None
    content = result.get("content")
    texts = [dig(block, "text") for block in content] if isinstance(content, list) else []
    return _unless_price_quote(
        Failure("\n".join(text for text in texts if isinstance(text, str)), result.get("structuredContent"))
    )


def of_error_response(code: Any, message: Any, data: Any) -> Failure | None:
    # With these codes the server asks the user to open a page, and the client then calls again.
    return None if code in _RULES["retry_codes"] else _unless_price_quote(Failure(str(message), data, code))


def of_exception(raised: BaseException) -> Failure | None:
    """Describe an exception as it left the SDK, which may have wrapped the one that the server's code raised."""
    original = stacks.unwrapped(raised)
    # The SDKs wrap their own refusal of the arguments in the same way, and that has a message for the agent.
    if not stacks.is_sdk_error(original):
        described = stacks.of_exception(original, hidden=str(original) not in str(raised))
        if described.cause == "bug" or any(frame["in_app"] for frame in described.frames) or original is raised:
            return _unless_price_quote(Failure(described.message, raised=described))
        original = raised
    # Both mcp 1.x and 2 keep a protocol error's details in its `error` attribute.
    for error in (getattr(original, "error", None), getattr(raised, "error", None)):
        if hasattr(error, "code") and hasattr(error, "message"):
            return of_error_response(error.code, error.message, getattr(error, "data", None))  # type: ignore[union-attr]
    return _unless_price_quote(Failure(str(original)))


def _unless_price_quote(failure: Failure) -> Failure | None:
    """An x402 server quotes its price as an error, and the client then pays and calls again."""
    for content in (failure.data, jsontext.loads(failure.text)):
        if isinstance(content, Mapping) and all(name in content for name in _RULES["price_quote_members"]):
            return None
    return failure
