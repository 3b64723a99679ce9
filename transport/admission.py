"""From an HTTP request or a WebSocket to a resolver's context."""

from starlette.types import Scope

from domain.errors import Unauthenticated
from resolvers.access import authenticate
from resolvers.context import Context, Origin, Services


async def admit(services: Services, scope: Scope, authorization: str | None = None) -> Context:
    """`authorization` stands in for the header, where a protocol carries it elsewhere."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    origin = Origin(
        peer=scope["client"][0] if scope.get("client") else "",
        session_id=_text(headers, b"x-session-id") or _text(headers, b"mcp-session-id"),
        client_type=_text(headers, b"x-client-type"),
        idempotency_key=_text(headers, b"idempotency-key"),
    )
    return await authenticate(services, bearer_token(authorization or _text(headers, b"authorization")), origin)


def bearer_token(authorization: str | None) -> str | None:
    if not authorization:
        return None
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthenticated("Send the key as: Authorization: Bearer KEY")
    return token.strip()


def _text(headers: dict[bytes, bytes], name: bytes) -> str | None:
    value = headers.get(name)
    return value.decode(errors="replace") if value else None
