"""Forward a request to the server behind the proxy, and its response to the caller, with their headers."""

from collections.abc import AsyncIterable, Mapping

from aiohttp import ClientResponse, ClientSession, ClientTimeout, DummyCookieJar, StreamReader, TCPConnector, web
from multidict import CIMultiDict
from yarl import URL

# These describe one connection, so a proxy must not pass them on (RFC 9110, section 7.6.1).
_HOP_BY_HOP = ("Connection", "Expect", "Keep-Alive", "Proxy-Connection", "TE", "Transfer-Encoding", "Upgrade")
_CONNECT_SECONDS = 10
# Node and uvicorn close an idle connection after 5 seconds, and a request sent just then would be lost.
_IDLE_SECONDS = 2

# A bearer token with many claims can pass aiohttp's default of 8 kB.
MAX_HEADER_BYTES = 64 * 1024

Body = bytes | StreamReader | AsyncIterable[bytes] | None


class Upstream:
    def __init__(self, endpoint: URL) -> None:
        self.endpoint = endpoint
        self._origin = str(endpoint.origin())
        self._session = ClientSession(
            connector=TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            # One caller's cookies must not reach the server in another's request.
            cookie_jar=DummyCookieJar(),
            timeout=ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
        )

    async def close(self) -> None:
        await self._session.close()

    def headers_for(self, request: web.BaseRequest) -> CIMultiDict[str]:
        """Keep `Host`, so that the server's own check of it and the addresses in its OAuth metadata still hold."""
        headers = _end_to_end(request.headers)
        headers["X-Forwarded-For"] = ", ".join([*headers.getall("X-Forwarded-For", ()), request.remote or "unknown"])
        if self.endpoint.scheme == "https" and (host := headers.pop("Host", None)):
            # A hosting platform finds the server by the name in its certificate.
            headers.setdefault("X-Forwarded-Host", host)
        return headers

    async def send(self, request: web.BaseRequest, headers: Mapping[str, str], body: Body) -> ClientResponse:
        # Only the path and query are the caller's, so that no request can name another server.
        target = URL(f"{self._origin}/{request.rel_url.raw_path_qs.removeprefix('/')}", encoded=True)
        return await self._session.request(request.method, target, headers=headers, data=body, allow_redirects=False)


def whole_response(upstream: ClientResponse, body: bytes, status: int | None = None) -> web.Response:
    headers = _end_to_end(upstream.headers)
    headers.popall("Content-Length", None)
    return web.Response(status=status or upstream.status, headers=headers, body=body)


async def stream_response(
    request: web.BaseRequest, upstream: ClientResponse, changed: AsyncIterable[bytes] | None = None
) -> web.StreamResponse:
    """Send the response's body, or a changed one, as it arrives."""
    headers = _end_to_end(upstream.headers)
    if changed is not None:
        headers.popall("Content-Length", None)
    response = web.StreamResponse(status=upstream.status, headers=headers)
    await response.prepare(request)
    async for chunk in changed or upstream.content.iter_any():
        await response.write(chunk)
    return response


def _end_to_end(given: Mapping[str, str]) -> CIMultiDict[str]:
    headers = CIMultiDict(given)
    named = [name.strip() for name in headers.get("Connection", "").split(",")]
    for name in (*_HOP_BY_HOP, *named):
        headers.popall(name, None)
    return headers
