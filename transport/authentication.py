"""From an HTTP request or a WebSocket to a resolver's context."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import Scope

from domain.common.errors import Unauthenticated
from resolvers.access.authentication import authenticate, resume_session
from resolvers.context import Context, Origin, Services

SESSION_COOKIE = "backchannel_session"


async def admit(services: Services, scope: Scope, authorization: str | None = None, *, cookie: bool = False) -> Context:
    """`authorization` stands in for the header, where a protocol carries it elsewhere.

    With `cookie`, a request that has no key and comes from one of our own pages acts as the dashboard's session.
    """
    headers: dict[bytes, bytes] = dict(scope["headers"])
    origin = Origin(
        peer=_peer(scope),
        session_id=_text(headers, b"x-session-id") or _text(headers, b"mcp-session-id"),
        client_type=_text(headers, b"x-client-type"),
        idempotency_key=_text(headers, b"idempotency-key"),
    )
    secret = bearer_token(authorization or _text(headers, b"authorization"))
    if secret is None and cookie:
        connection = HTTPConnection(scope)
        if (token := connection.cookies.get(SESSION_COOKIE)) and is_from_own_page(services, connection):
            return await resume_session(services, token, origin)
    return await authenticate(services, secret, origin)


async def admit_reader(services: Services, connection: HTTPConnection) -> Context:
    """For the dashboard's pages. They change nothing, so a link from any site may open them signed in."""
    origin = Origin(peer=_peer(connection.scope))
    if token := connection.cookies.get(SESSION_COOKIE):
        return await resume_session(services, token, origin)
    return await authenticate(services, None, origin)


def is_from_own_page(services: Services, connection: HTTPConnection) -> bool:
    """Stricter than SameSite, which counts another port or subdomain as ours, and than the origins that CORS admits.

    A browser names the origin of every POST and WebSocket. A request without one is a plain read or a program's.
    """
    if (origin := connection.headers.get("origin")) is None:
        return connection.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    public, host = urlsplit(services.policy.public_url), connection.headers.get("host", "")
    own = [f"{public.scheme}://{public.netloc}", f"https://{host}"]
    if not is_secure(services, connection):
        own.append(f"http://{host}")
    return origin.lower() in map(str.lower, own)


def is_secure(services: Services, connection: HTTPConnection) -> bool:
    """Whether the browser uses HTTPS, also through a proxy that does not say so."""
    public = urlsplit(services.policy.public_url.lower())
    at_public_host = connection.headers.get("host", "").lower() == public.netloc
    return connection.scope["scheme"] in ("https", "wss") or (public.scheme == "https" and at_public_host)


def bearer_token(authorization: str | None) -> str | None:
    if not authorization:
        return None
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send the key as: Authorization: Bearer KEY")
    return token.strip()


def _peer(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def _text(headers: dict[bytes, bytes], name: bytes) -> str | None:
    value = headers.get(name)
    return value.decode(errors="replace") if value else None
