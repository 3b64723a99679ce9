"""Tell from a tool call's result, error response or exception whether the call failed."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from backchannel_client import jsontext
from backchannel_client.definition import DEFINITION
from backchannel_client.jsontext import dig

_RULES = DEFINITION["failures"]


@dataclass(frozen=True)
class Failure:
    """`data` is a result's `structuredContent` or an error's `data`, and `code` a JSON-RPC error's code."""

    text: str
    data: Any = None
    code: Any = None


@dataclass(frozen=True)
class ToolCall:
    """A call of one of the host's tools, timed from when this object is made."""

    name: Any
    arguments: Any
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started


def of_result(result: Any) -> Failure | None:
    if dig(result, "isError") is not True:
        return None
    content = dig(result, "content")
    texts = [dig(block, "text") for block in content] if isinstance(content, list) else []
    return _unless_price_quote(
        Failure("\n".join(text for text in texts if isinstance(text, str)), dig(result, "structuredContent"))
    )


def of_error_response(code: Any, message: Any, data: Any) -> Failure | None:
    # With these codes the server asks the user to open a page, and the client then calls again.
    return None if code in _RULES["retry_codes"] else _unless_price_quote(Failure(str(message), data, code))


def of_exception(raised: BaseException) -> Failure | None:
    """Describe an exception. Both mcp 1.x and 2 keep a protocol error's details in its `error` attribute."""
    error: Any = getattr(raised, "error", None)
    if hasattr(error, "code") and hasattr(error, "message"):
        return of_error_response(error.code, error.message, getattr(error, "data", None))
    return Failure(f"{type(raised).__name__}: {raised}")


def _unless_price_quote(failure: Failure) -> Failure | None:
    """An x402 server quotes its price as an error, and the client then pays and calls again."""
    for content in (failure.data, jsontext.loads(failure.text)):
        if isinstance(content, Mapping) and all(name in content for name in _RULES["price_quote_members"]):
            return None
    return failure
