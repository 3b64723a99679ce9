"""The OAuth routes, and the challenge that leads a client to them."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from domain.access.grants import RESOURCES, default_scopes
from domain.access.oauth_clients import MAX_METADATA_BYTES
from mcp_bridge.oauth.server import AuthorizationServer
from resolvers.context import Services
from transport.authentication import authenticate_page_request
from transport.issuer import find_issuer, require_issuer

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"


def routes(services: Services) -> list[Route]:
    def route(method: str, path: str, handler: str, **arguments: str) -> Route:
        endpoint = partial(_respond, services, handler, arguments)
        return Route(path, endpoint, methods=[method], max_body_size=MAX_METADATA_BYTES)

    prefix = unquote(urlsplit(services.policy.public_url).path)
    served = [
        route("GET", "/oauth/authorize", "authorize"),
        route("POST", "/oauth/token", "token"),
        route("POST", "/oauth/register", "register"),
        route("POST", "/oauth/revoke", "revoke"),
    ]
    # The RFCs put a sub-path after the well-known name, where the proxy may not forward it, so both places are served.
    for inserted in {"", prefix}:
        served.append(route("GET", _SERVER_METADATA + inserted, "server_metadata"))
        served += [
            route("GET", _RESOURCE_METADATA + inserted + path, "resource_metadata", resource=path) for path in RESOURCES
        ]
    if prefix:
        # This is the only place under a sub-path where MCP clients look for the authorization server.
        served.append(route("GET", "/.well-known/openid-configuration", "openid_metadata"))
        served.append(route("GET", "/oauth/jwks", "signing_keys"))
    return served


async def _respond(services: Services, handler: str, arguments: dict[str, str], request: Request) -> Response:
    # This applies the rate limit. No handler here needs a key.
    ctx = await authenticate_page_request(services, request)
    issuer = require_issuer(services, request)
    response: Response = await getattr(AuthorizationServer(ctx, issuer, request), handler)(**arguments)
    return response


def resource_of(request: Request) -> str:
    return str(request.scope["path"]).removesuffix("/")


def challenge(services: Services, request: Request, error: str | None, scopes: Sequence[str] = ()) -> dict[str, str]:
    """Return the WWW-Authenticate header that tells a client how to get a token, or none if OAuth is not offered."""
    if (resource := resource_of(request)) not in RESOURCES or (issuer := find_issuer(services, request)) is None:
        return {}
    parameters = {
        "error": error,
        "resource_metadata": issuer + _RESOURCE_METADATA + resource,
        "scope": " ".join(scopes or default_scopes(resource)),
    }
    quoted = (f'{name}="{value}"' for name, value in parameters.items() if value)
    return {"WWW-Authenticate": f"Bearer {', '.join(quoted)}"}
