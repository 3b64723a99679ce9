"""The stdio bridge's HTTP client for a running server's `/mcp`."""

import base64
import secrets
import time
from collections.abc import Callable
from typing import Any

import httpx2

from backchannel_client.definition import LOOPBACK_HOSTS
from domain.common.errors import BackchannelError, InvalidInput, NotFound, TooLarge, Unauthenticated, Unavailable
from domain.common.inputs import MAX_REQUEST_BYTES
from domain.common.jsontext import dumps, loads
from domain.feedback.repairs import storable
from mcp_bridge.jsonrpc import REFUSED, Request, error_text, refusal_with_text

# Long enough for a bulk update by filter.
_TIMEOUT = httpx2.Timeout(600, connect=5)
_CHECK_TIMEOUT = httpx2.Timeout(5)
# This is shorter than the server's, so that no request is sent on a connection that is being closed.
_KEEP_ALIVE_SECONDS = 2
# Agents don't retry. A request that failed to connect is safe to repeat, which covers a server restart.
_RETRY_DELAYS = (0.25, 0.75, 1, 1)


class _Refused(Exception):
    """The request reached no tool. The text is `CODE: TEXT`."""


def _refused(error: BackchannelError) -> _Refused:
    return _Refused(error_text(error))


class Upstream:
    def __init__(self, url: str, key: str, warn: Callable[[str], None]) -> None:
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("BACKCHANNEL_KEY holds a character that no key has.")
        try:
            host = httpx2.URL(url).host
        except httpx2.InvalidURL as error:
            raise InvalidInput(f"BACKCHANNEL_URL is not an address: {error}.") from None
        self.has_served = False
        self._url = url.rstrip("/")
        self._warn = warn
        self._last_warning: str | None = None
        self._handshake_headers: dict[str, str] = {}
        self._http = httpx2.Client(
            headers={
                "Authorization": f"Bearer {key}",
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
                "X-Session-Id": f"stdio-{secrets.token_hex(12)}",
            },
            limits=httpx2.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            # A proxy named in the environment can't reach this machine's loopback.
            trust_env=host not in LOOPBACK_HOSTS,
        )

    def close(self) -> None:
        self._http.close()

    def check(self) -> None:
        """Ping the server, to warn of a wrong address or key before the client's first request."""
        try:
            self._parse_reply(
                self._post(b'{"jsonrpc":"2.0","id":0,"method":"ping"}', {}, _CHECK_TIMEOUT, retry_delays=())
            )
        except _Refused as refused:
            self._warn_once(str(refused))

    def reply_to(self, request: Request, line: bytes) -> bytes:
        """Forward the request, and return a one-line JSON-RPC reply even if it fails."""
        try:
            if len(line) > MAX_REQUEST_BYTES:
                raise _refused(TooLarge(f"A message may be {MAX_REQUEST_BYTES // 2**20} MiB at most."))
            response = self._post(line, self._headers_for(request), _TIMEOUT, _RETRY_DELAYS)
            reply = self._parse_reply(response)
        except _Refused as refused:
            self._warn_once(str(refused))
            return dumps(refusal_with_text(request, str(refused)))
        if request.method == "initialize" and "result" in reply:
            # The session id carries the client's name to whichever worker takes a later request.
            self._handshake_headers = {
                "MCP-Protocol-Version": reply["result"].get("protocolVersion", ""),
                "Mcp-Session-Id": response.headers.get("mcp-session-id", ""),
            }
        return dumps(reply | {"id": request.id})

    def _warn_once(self, text: str) -> None:
        if text != self._last_warning:
            self._last_warning = text
            self._warn(text)

    def _headers_for(self, request: Request) -> dict[str, str]:
        if request.method == "initialize":
            return {}
        if request.revision is None:
            return self._handshake_headers
        mirrored = {"MCP-Protocol-Version": request.revision, "Mcp-Method": request.method}
        if "name" in request.params:
            mirrored["Mcp-Name"] = request.params["name"]
        return {name: _header_value(str(value)) for name, value in mirrored.items()}

    def _post(
        self, body: bytes, headers: dict[str, str], timeout: httpx2.Timeout, retry_delays: tuple[float, ...]
    ) -> httpx2.Response:
        try:
            return self._http.post(f"{self._url}/mcp", content=body, headers=headers, timeout=timeout)
        except httpx2.ConnectError as error:
            if not retry_delays:
                advice = "Start one with `backchannel serve`, or set BACKCHANNEL_URL."
                raise _refused(Unavailable(f"No server answers at {self._url} ({error}). {advice}")) from None
        except httpx2.HTTPError as error:
            raise _refused(Unavailable(f"The server at {self._url} gave no reply ({type(error).__name__}).")) from None
        time.sleep(retry_delays[0])
        return self._post(body, headers, timeout, retry_delays[1:])

    def _parse_reply(self, response: httpx2.Response) -> dict[str, Any]:
        if response.status_code == 401:
            raise _refused(Unauthenticated(f"The server at {self._url} refused the key. Check BACKCHANNEL_KEY."))
        try:
            reply = loads(response.content)
        except BackchannelError:
            reply = None
        match reply:
            case {"error": {"code": code, "message": str(text)}} if code == REFUSED:
                raise _Refused(text)
            case {"jsonrpc": "2.0", "result": dict()} | {"jsonrpc": "2.0", "error": dict()}:
                self.has_served, self._last_warning = True, None
                return dict(reply)
            # The router and the host guard answer in REST's error format.
            case {"error": str(), "code": "NOT_FOUND"}:
                raise _refused(NotFound(f"There is nothing at {self._url}/mcp. Check BACKCHANNEL_URL."))
            case {"error": str(text), "code": str(code)}:
                raise _Refused(f"{code}: {text}")
        problem = f"{self._url}/mcp answered HTTP {response.status_code}, and not in MCP. Check BACKCHANNEL_URL."
        raise _refused(Unavailable(problem))


def _header_value(text: str) -> str:
    """Apply MCP's base64 escape to text that a header can't carry."""
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?"):
        return text
    return f"=?base64?{base64.b64encode(storable(text).encode()).decode()}?="
