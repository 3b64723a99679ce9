"""The server's identity as an OAuth issuer, which the MCP endpoints and the consent page share."""

from starlette.requests import HTTPConnection

from domain.access.oauth_clients import secure_url
from domain.common.errors import NotFound
from resolvers.context import Services
from transport.subpath import path_prefix


def find_issuer(services: Services, connection: HTTPConnection) -> str | None:
    """Return the address that the client uses, or None if tokens would cross a network unencrypted."""
    address = services.policy.public_url
    if not address.startswith("https:"):
        # The public URL defaults to the bound address, which a client may know by another name or reach by a tunnel.
        address = f"{connection.url.scheme}://{connection.url.netloc}{path_prefix(connection.scope)}"
    url = secure_url(address)
    return None if url is None else str(url).removesuffix("/")


def require_issuer(services: Services, connection: HTTPConnection) -> str:
    if (issuer := find_issuer(services, connection)) is None:
        raise NotFound("OAuth needs HTTPS. Set BACKCHANNEL_PUBLIC_URL to the server's https address.")
    return issuer
