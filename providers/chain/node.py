"""A JSON-RPC client that retries the rate limits and outages of public nodes."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any
from urllib.parse import unquote, urlsplit

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, TCPConnector
from web3 import AsyncHTTPProvider
from web3.types import RPCEndpoint

from domain.common.errors import InvalidInput, Unavailable

_TIMEOUT_SECONDS = 30
_CONNECTIONS = 8
_FIRST_WAIT_SECONDS = 0.25
_MAX_WAIT_SECONDS = 60
_ATTEMPTS = 10
# A node that has never answered, or that rejects the request, gets fewer attempts, so a wrong URL fails in seconds.
_FEW_ATTEMPTS = 3
# Some nodes report a block range that is too wide as a rate limit, so after this many the caller tries a smaller one.
_RATE_LIMITS_BEFORE_FALLBACK = 3
_NO_SUCH_METHOD = -32601
# Nodes share no error codes: several use one code both for a rate limit and for a range that is too wide.
_RATE_LIMIT = re.compile(
    r"rate.?limit|too many requests|request (?:rate|limit|count)|per second|throttl|capacity|quota"
)
_TOO_WIDE = re.compile(r"range|results|response size")
# A refusal may name a range that would work, or the most blocks that a request may span.
_SUGGESTED_RANGE = re.compile(r"\[(0x[0-9a-f]{1,16}), ?(0x[0-9a-f]{1,16})\]")
_COUNT = r"\b(\d[\d,]{0,11})(k?)\b"
_STATED_LIMIT = re.compile(rf"{_COUNT}[ -](?:block|range)|range[a-z :(]{{1,16}}{_COUNT}")

# Providers put the key in the URL, and web3 logs the URL at the INFO and DEBUG levels.
logging.getLogger("web3").setLevel(logging.WARNING)


class RequestRejected(Unavailable):
    """The node rejected this request, but might accept a smaller one."""

    def __init__(self, message: str, suggested_span: int | None = None) -> None:
        super().__init__(message)
        self.suggested_span = suggested_span


class _Cause(Enum):
    OUTAGE = auto()
    RATE_LIMIT = auto()
    OVERLOAD = auto()
    REFUSAL = auto()

    @classmethod
    def of(cls, message: str, otherwise: "_Cause") -> "_Cause":
        is_limit = _RATE_LIMIT.search(message.lower()) and not _TOO_WIDE.search(message.lower())
        return cls.RATE_LIMIT if is_limit else otherwise


class _RetryableError(Exception):
    def __init__(self, cause: _Cause, reason: str, wait: float = 0) -> None:
        self.cause, self.reason, self.wait = cause, reason, wait


@dataclass(frozen=True, slots=True)
class Block:
    number: int
    hash: str
    timestamp: int


class Node:
    def __init__(self, provider: AsyncHTTPProvider, url: str, notify: Callable[[str], None]) -> None:
        self._provider = provider
        self._notify = notify
        self._answered = False
        parts = urlsplit(url)
        pieces = [*re.split(r"[/&=]", f"{parts.path}/{parts.query}"), *(parts.hostname or "").split(".")[:-2]]
        secrets = {url, parts.username, parts.password, *(piece for piece in pieces if len(piece) >= 6)}
        self._secrets = sorted({form for s in secrets if s for form in (s, unquote(s))}, key=len, reverse=True)

    async def chain_id(self) -> int:
        return _quantity(await self._call("eth_chainId"))

    async def head(self) -> int:
        return _quantity(await self._call("eth_blockNumber"))

    async def has_code(self, address: str, block: int | None = None) -> bool:
        """Only an archive node can answer for an old block."""
        at = "latest" if block is None else hex(block)
        return bool(await self._call("eth_getCode", address, at, has_fallback=block is not None) != "0x")

    async def block(self, number: int) -> Block:
        header = await self._call("eth_getBlockByNumber", hex(number), False)
        if not isinstance(header, dict) or not isinstance(header.get("hash"), str):
            raise Unavailable(f"The node gave no hash for block {number}.")
        return Block(number, header["hash"].lower(), _quantity(header.get("timestamp")))

    async def logs(self, contracts: Collection[str], topics: Collection[str], first: int, last: int) -> list[Any]:
        query = {"address": list(contracts), "topics": [list(topics)], "fromBlock": hex(first), "toBlock": hex(last)}
        logs = await self._call("eth_getLogs", query, has_fallback=first < last)
        if not isinstance(logs, list):
            raise RequestRejected("The node answered eth_getLogs with something other than a list.")
        return logs

    async def _call(self, method: str, *params: object, has_fallback: bool = False) -> Any:
        """Retry failures. A caller with a fallback gets `RequestRejected` early, if the request may be at fault."""
        attempt = 0
        while True:
            try:
                return await self._attempt(method, params)
            except _RetryableError as failure:
                attempt += 1
                reason = f"The node failed at {method}: {self._redact(failure.reason).rstrip('.')}."
                if has_fallback and failure.cause is not _Cause.OUTAGE:
                    span = _suggested_span(failure.reason.lower())
                    if span or failure.cause is not _Cause.RATE_LIMIT or attempt >= _RATE_LIMITS_BEFORE_FALLBACK:
                        await asyncio.sleep(min(failure.wait, _MAX_WAIT_SECONDS))
                        raise RequestRejected(reason, span) from None
                if attempt >= self._attempts_for(failure.cause):
                    raise (RequestRejected if failure.cause is _Cause.REFUSAL else Unavailable)(reason) from None
                wait = min(max(failure.wait, _FIRST_WAIT_SECONDS * 2 ** (attempt - 1)), _MAX_WAIT_SECONDS)
                if wait >= 2:
                    self._notify(f"{reason} Trying again in {wait:.0f} s.")
            await asyncio.sleep(wait)

    def _attempts_for(self, cause: _Cause) -> int:
        is_transient = cause is _Cause.RATE_LIMIT or (self._answered and cause is not _Cause.REFUSAL)
        return _ATTEMPTS if is_transient else _FEW_ATTEMPTS

    async def _attempt(self, method: str, params: object) -> Any:
        try:
            answer: Any = await self._provider.make_request(RPCEndpoint(method), params)
        except TimeoutError:
            raise _RetryableError(_Cause.OVERLOAD, f"no answer within {_TIMEOUT_SECONDS} s") from None
        except ClientError as error:
            raise _RetryableError(_Cause.OUTAGE, str(error) or type(error).__name__) from None
        except ValueError:
            raise _RetryableError(_Cause.OUTAGE, "the answer is not JSON") from None
        if not isinstance(answer, dict) or not (answer.get("error") or "result" in answer):
            raise _RetryableError(_Cause.OUTAGE, "the answer is not JSON-RPC")
        self._answered = True
        if refusal := answer.get("error"):
            code = refusal.get("code") if isinstance(refusal, dict) else None
            if code == _NO_SUCH_METHOD:
                raise RequestRejected(f"The node does not serve {method}.")
            raise _RetryableError(
                _Cause.RATE_LIMIT if code == 429 else _Cause.of(str(refusal), _Cause.REFUSAL), str(refusal)
            )
        if answer["result"] is None:
            # Behind a load balancer, one node may not yet have the block that another has announced.
            raise _RetryableError(_Cause.REFUSAL, f"it has nothing for {params}")
        return answer["result"]

    async def check_status(self, response: ClientResponse) -> None:
        if response.ok:
            return
        status = response.status
        reason = f"HTTP {status}: {(await response.content.read(4096)).decode(errors='replace')}".rstrip(": ")
        cause = _Cause.RATE_LIMIT if status == 429 else _Cause.of(reason, _Cause.REFUSAL)
        if cause is _Cause.REFUSAL:
            if status in (408, 500, 504):
                cause = _Cause.OVERLOAD
            elif status > 500:
                cause = _Cause.OUTAGE
            elif status in (401, 404) or not self._answered:
                raise InvalidInput(f"The node refused the RPC URL. Check it, and its key: {self._redact(reason)}")
        asked = response.headers.get("Retry-After", "")
        raise _RetryableError(cause, reason, wait=int(asked) if asked.isdecimal() else 0)

    def _redact(self, text: str) -> str:
        for secret in self._secrets:
            text = re.sub(re.escape(secret), "[redacted]", text, flags=re.IGNORECASE)
        return " ".join(text.split())[:300]


def _suggested_span(refusal: str) -> int | None:
    if found := _SUGGESTED_RANGE.search(refusal):
        return int(found[2], 16) - int(found[1], 16) + 1
    if found := _STATED_LIMIT.search(refusal):
        digits, thousands = (group for group in found.groups() if group is not None)
        return int(digits.replace(",", "")) * (1000 if thousands else 1)
    return None


def _quantity(value: Any) -> int:
    try:
        return value if isinstance(value, int) else int(value, 16)
    except (TypeError, ValueError):
        raise Unavailable("The node gave something other than a number where one was due.") from None


@asynccontextmanager
async def connect(url: str, notify: Callable[[str], None]) -> AsyncIterator[Node]:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InvalidInput("The RPC URL must be an http:// or https:// address.", "rpc")
    provider = AsyncHTTPProvider(
        url, request_kwargs={"timeout": ClientTimeout(_TIMEOUT_SECONDS)}, exception_retry_configuration=None
    )
    node = Node(provider, url, notify)
    # web3's own session opens a connection for each request, and discards the body of an error response.
    connector = TCPConnector(limit=_CONNECTIONS)
    async with ClientSession(connector=connector, raise_for_status=node.check_status, trust_env=True) as session:
        await provider.cache_async_session(session)
        yield node
