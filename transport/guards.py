"""Middleware that rejects requests whose Host or Origin header is not allowed."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from backchannel_client.definition import LOOPBACK_HOSTS
from domain.common.errors import Forbidden
from transport.responses import error_response

PROBES = frozenset({"/healthz", "/readyz"})
# An OAuth client may be a page on any site. It calls these paths, where a cookie grants nothing.
_OPEN_TO_ANY_ORIGIN = ("/.well-known/", "/oauth/register", "/oauth/token", "/oauth/revoke", "/oauth/jwks")


def _host_name(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or authority
    except ValueError:
        return authority


class HostAndOriginGuard:
    def __init__(self, app: ASGIApp, public_url: str, hosts: Iterable[str], origins: Iterable[str]) -> None:
        public = urlsplit(public_url.lower())
        self._app = app
        self._open_app = CORSMiddleware(app, allow_origins=["*"], allow_methods=["GET", "POST"], allow_headers=["*"])
        self._hosts = set(map(_host_name, [*LOOPBACK_HOSTS, public.netloc, *hosts]))
        self._origins = {f"{public.scheme}://{public.netloc}", *origins}
        self._check_cached = lru_cache(maxsize=256)(self._check_headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and scope["path"] not in PROBES:
            headers = dict(scope["headers"])
            origin = headers.get(b"origin")
            if origin is not None and scope["path"].startswith(_OPEN_TO_ANY_ORIGIN):
                app, origin = self._open_app, None
            if problem := self._check_cached(headers.get(b"host", b""), origin):
                await error_response(Forbidden(problem))(scope, receive, send)
                return
        await app(scope, receive, send)

    def _check_headers(self, host_header: bytes, origin_header: bytes | None) -> str | None:
        host = host_header.decode("latin-1").lower()
        if not any(fnmatchcase(_host_name(host), pattern) for pattern in self._hosts):
            return f"The host {host[:100]!r} is not allowed. Add it to BACKCHANNEL_ALLOWED_HOSTS."
        if origin_header is None or "*" in self._origins:
            return None
        origin = origin_header.decode("latin-1").lower()
        if origin in self._origins or origin in (f"http://{host}", f"https://{host}"):
            return None
        return f"Pages from {origin[:100]!r} are not allowed. Add that origin to BACKCHANNEL_CORS_ORIGINS."
