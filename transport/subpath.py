"""Middleware for serving under the public URL's path, behind a proxy that may or may not strip it."""

from collections.abc import Sequence
from urllib.parse import quote, unquote, urlsplit

from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SCOPE_KEY = "backchannel.prefix"


def path_prefix(scope: Scope) -> str:
    """Return what precedes the application's paths in a browser, such as `/feedback`. At the root it is empty."""
    return str(scope.get(_SCOPE_KEY, ""))


class SubPath:
    """Remove the prefix from requests, and add it to redirects and cookies, so that handlers never see it."""

    def __init__(self, app: ASGIApp, public_url: str, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = routes
        self._prefix = unquote(urlsplit(public_url).path).rstrip("/")
        self._quoted = quote(self._prefix)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._prefix or scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                message = {**message, "headers": [self._add_prefix(*header) for header in message.get("headers", ())]}
            await send(message)

        await self._app({**self._remove_prefix(scope), _SCOPE_KEY: self._quoted}, receive, send_with_prefix)

    def _remove_prefix(self, scope: Scope) -> Scope:
        """Remove the prefix, unless the proxy already has.

        With the prefix `/feedback`, the path `/feedback/1` could be either, so the one that matches a route wins.
        """
        path = scope["path"]
        if not f"{path}/".startswith(f"{self._prefix}/"):
            return scope
        rest = path.removeprefix(self._prefix)
        raw_rest = b"/".join((scope.get("raw_path") or quote(path).encode()).split(b"/")[self._prefix.count("/") + 1 :])
        stripped = {**scope, "path": rest or "/", "raw_path": b"/" + raw_rest, "root_path": ""}
        return stripped if not self._has_route(scope) or (rest and self._has_route(stripped)) else scope

    def _has_route(self, scope: Scope) -> bool:
        return any(route.matches(scope)[0] is not Match.NONE for route in self._routes)

    def _add_prefix(self, name: bytes, value: bytes) -> tuple[bytes, bytes]:
        if name == b"location" and value.startswith(b"/"):
            return name, self._quoted.encode() + value
        if name == b"set-cookie":
            return name, value.replace(b"; Path=/;", f"; Path={self._quoted};".encode())
        return name, value
