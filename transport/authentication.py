"""Authenticate an HTTP request or a WebSocket, and build the resolvers' context."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import Scope

from domain.common.errors import Unauthenticated
from resolvers.access.accounts import signed_in_person
from resolvers.access.authentication import authenticate, resume_person, resume_session
from resolvers.context import Context, Origin, Services

# Holds the session of the latest sign-in, for requests that name no project. Each project also has its own cookie.
SESSION_COOKIE = "backchannel_session"
PERSON_COOKIE = "backchannel_account"
_PROJECT_COOKIE = f"{SESSION_COOKIE}_"


async def authenticate_request(
    services: Services,
    scope: Scope,
    authorization: str | None = None,
    *,
    cookie: bool = False,
    quota: str = "",
    resource: str = "",
) -> Context:
    """Authenticate by bearer token. `authorization` overrides the header, for protocols that carry it elsewhere.

    `resource` is the path of an endpoint that also accepts OAuth access tokens.
    With `cookie`, a same-origin request that has no key is authenticated by the dashboard's session cookie:
    that of the project in the query parameter `project`, if there is one.
    """
    headers: dict[bytes, bytes] = dict(scope["headers"])
    origin = Origin(
        peer=_peer(scope),
        session_id=_text(headers, b"x-session-id") or _text(headers, b"mcp-session-id"),
        client_type=_text(headers, b"x-client-type"),
        idempotency_key=_text(headers, b"idempotency-key"),
        quota=quota,
    )
    secret = bearer_token(authorization or _text(headers, b"authorization"))
    if secret is None and cookie and is_same_origin(services, connection := HTTPConnection(scope)):
        return await _resume(services, connection, connection.query_params.get("project"), origin)
    return await authenticate(services, secret, origin, resource)


async def authenticate_page_request(
    services: Services, connection: HTTPConnection, project: str | None = None
) -> Context:
    """Authenticate a dashboard page by its cookie. Pages change nothing, so cross-site links are allowed."""
    return await _resume(services, connection, project, Origin(peer=_peer(connection.scope)))


def session_cookie(project: str) -> str:
    return _PROJECT_COOKIE + project


def signed_in_projects(connection: HTTPConnection) -> list[str]:
    """Return the projects for which the browser has a cookie. Their sessions may have ended."""
    return sorted(name.removeprefix(_PROJECT_COOKIE) for name in connection.cookies if name.startswith(_PROJECT_COOKIE))


async def browser_projects(services: Services, connection: HTTPConnection) -> list[str]:
    """Return the projects of the browser's key sessions, and those of its person."""
    person = await signed_in_person(Context(services, None), connection.cookies.get(PERSON_COOKIE))
    return sorted({*signed_in_projects(connection), *(each.project for each in (person.memberships if person else ()))})


async def _resume(services: Services, connection: HTTPConnection, project: str | None, origin: Origin) -> Context:
    """Resume the session of `project`, and never another's. With no project, resume the latest.

    A key's session comes before a person's. It is the later one, since a person's sign-in ends all others.
    """
    cookies = connection.cookies
    if token := (project and cookies.get(session_cookie(project))) or cookies.get(SESSION_COOKIE):
        ctx = await resume_session(services, token, origin)
        if ctx.caller and project in (None, ctx.caller.project):
            return ctx
    if token := cookies.get(PERSON_COOKIE):
        return await resume_person(services, token, project, origin)
    return await authenticate(services, None, origin)


def is_same_origin(services: Services, connection: HTTPConnection) -> bool:
    """Check that the request is same-origin. SameSite and CORS are too loose: they can allow other ports or hosts.

    Browsers send Origin with every POST and WebSocket, so a request without it is a read or is not from a browser.
    """
    if (origin := connection.headers.get("origin")) is None:
        return connection.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    public, host = urlsplit(services.policy.public_url), connection.headers.get("host", "")
    own = [f"{public.scheme}://{public.netloc}", f"https://{host}"]
    if not is_secure(services, connection):
        own.append(f"http://{host}")
    return origin.lower() in map(str.lower, own)


def is_secure(services: Services, connection: HTTPConnection) -> bool:
    """Return whether the browser uses HTTPS, even behind a proxy that does not forward the scheme."""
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
