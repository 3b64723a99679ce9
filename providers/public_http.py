"""An HTTP client for untrusted URLs, which refuses private addresses to prevent SSRF."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx2

Resolver = Callable[[str], Awaitable[list[str]]]

# The only part of IPv6 that is handed out for public use, and the one that translates to IPv4.
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Cloud providers serve a machine's own credentials here, on addresses that Python may call global.
_CLOUD_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))
# Behind a proxy, this machine may have no name server that answers for outside names.
_PROXIED_LOOKUP_SECONDS = 1


class FetchFailed(Exception):
    pass


class NotPublic(FetchFailed):
    def __init__(self) -> None:
        super().__init__("not a public address")


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner is None:
            return ip in _GLOBAL_UNICAST and ip.is_global
        ip = inner
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _CLOUD_INTERNAL)


async def system_resolver(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def public_address(name: str, resolve: Resolver = system_resolver) -> str:
    addresses = await resolve(name)
    if not addresses or not all(map(is_public, addresses)):
        raise NotPublic
    return addresses[0]


class PublicTransport(httpx2.AsyncBaseTransport):
    """Checks the address of each request, unless the request has the extension `trusted`."""

    def __init__(self, resolve: Resolver = system_resolver, transport: httpx2.AsyncBaseTransport | None = None) -> None:
        self._resolve = resolve
        # Connections aren't reused, since two names may share an address.
        self._transport = transport or httpx2.AsyncHTTPTransport(limits=httpx2.Limits(max_keepalive_connections=0))
        self._proxy = None
        if transport is None and (proxy := getproxies().get("https")):
            self._proxy = httpx2.AsyncHTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")

    async def aclose(self) -> None:
        await self._transport.aclose()
        if self._proxy:
            await self._proxy.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, name, trusted = request.url, request.url.raw_host.decode(), request.extensions.get("trusted")
        # A proxy resolves the name for itself, so only the certificate then proves who answers. Plain HTTP has none.
        if self._proxy and url.scheme == "https" and not proxy_bypass(name):
            if not trusted:
                with suppress(socket.gaierror, TimeoutError):
                    await asyncio.wait_for(public_address(name, self._resolve), _PROXIED_LOOKUP_SECONDS)
            return await self._proxy.handle_async_request(request)
        if not trusted:
            # Connect to the address that was checked: the name could resolve to another by now.
            request.url = url.copy_with(host=await public_address(name, self._resolve))
        request.extensions = {**request.extensions, "sni_hostname": name}
        return await self._transport.handle_async_request(request)


class PublicHttp:
    def __init__(
        self,
        *,
        max_bytes: int,
        seconds: float,
        redirects: int = 3,
        resolve: Resolver = system_resolver,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._max_bytes, self._seconds, self._redirects = max_bytes, seconds, redirects
        self._transport = PublicTransport(resolve, transport)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def get(self, url: str, *, trusted: bool = False) -> bytes:
        """`trusted` skips the address check for a host that the operator chose. Its redirects are still checked."""
        try:
            async with asyncio.timeout(self._seconds):
                return await self._follow(httpx2.URL(url), trusted)
        except TimeoutError:
            raise FetchFailed(f"no answer within {self._seconds:g} s") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
            raise FetchFailed(type(error).__name__) from None

    async def _follow(self, url: httpx2.URL, trusted: bool) -> bytes:
        for hop in range(self._redirects + 1):
            response = await self._send(url, trusted and not hop)
            try:
                if not response.has_redirect_location:
                    return await self._body(response)
                url = url.join(response.headers["Location"])
            finally:
                await response.aclose()
        raise FetchFailed(f"over {self._redirects} redirects" if self._redirects else "a redirect")

    async def _send(self, url: httpx2.URL, trusted: bool) -> httpx2.Response:
        if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
            raise FetchFailed("not an http or https URL")
        headers = {"Host": url.netloc.decode(), "Accept": "application/json", "User-Agent": "backchannel"}
        request = httpx2.Request("GET", url, headers=headers, extensions={"trusted": trusted})
        return await self._transport.handle_async_request(request)

    async def _body(self, response: httpx2.Response) -> bytes:
        if not response.is_success:
            raise FetchFailed(f"HTTP {response.status_code}")
        body = bytearray()
        # The body is not decompressed, so a small compressed one can't expand past the limit.
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > self._max_bytes:
                raise FetchFailed(f"over {self._max_bytes:,} bytes")
        return bytes(body)
