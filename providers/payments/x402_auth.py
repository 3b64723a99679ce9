"""Authentication to an x402 facilitator: a bearer token, or for Coinbase's a new JWT with each request."""

from urllib.parse import urlsplit

from domain.billing.config import CoinbaseKey, X402Config
from domain.common.errors import InvalidInput
from providers.recursion_limit import keep_recursion_limit

_METHODS = {"verify": "POST", "settle": "POST", "supported": "GET"}


def auth_headers(config: X402Config) -> dict[str, dict[str, str]]:
    """Return the headers for the next request to each of the facilitator's routes."""
    key, url = config.coinbase_key, config.facilitator_url
    tokens = {
        route: _coinbase_jwt(key, method, f"{url}/{route}") if key else config.facilitator_key
        for route, method in _METHODS.items()
    }
    return {route: {"Authorization": f"Bearer {token}"} for route, token in tokens.items() if token}


def _coinbase_jwt(key: CoinbaseKey, method: str, url: str) -> str:
    # `cdp.x402` would do this too, but importing it prints a notice and writes a file.
    with keep_recursion_limit():
        from cdp.auth import JwtOptions, generate_jwt  # type: ignore[import-untyped]

    _, host, path, *_ = urlsplit(url)
    try:
        request = {"request_method": method, "request_host": host, "request_path": path}
        return str(generate_jwt(JwtOptions(api_key_id=key.id, api_key_secret=key.secret, **request)))
    except ValueError:
        raise InvalidInput(
            "BACKCHANNEL_X402_COINBASE_KEY_SECRET must be an Ed25519 key in base64, or an EC key as PEM."
        ) from None
