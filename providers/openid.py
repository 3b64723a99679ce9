"""An OpenID Connect provider: the authorization code flow with discovery, PKCE, state and nonce."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth

from domain.access.people import PersonAddress
from domain.access.sign_on import Attempt, Identity, SignOnConfig
from domain.common.errors import Unauthenticated, Unavailable

logger = logging.getLogger("backchannel")

_TIMEOUT_SECONDS = 10


class OpenIdProvider:
    def __init__(self, config: SignOnConfig, redirect_uri: str) -> None:
        self._config, self._redirect_uri = config, redirect_uri
        self._client: Any = OAuth().register(
            "provider",
            client_id=config.client_id,
            client_secret=config.client_secret,
            server_metadata_url=f"{config.issuer}/.well-known/openid-configuration",
            client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "timeout": _TIMEOUT_SECONDS},
        )

    async def begin(self) -> tuple[str, Attempt]:
        """Return the provider's page to send the browser to."""
        with _translated_errors():
            await self._check_issuer()
            made = await self._client.create_authorization_url(self._redirect_uri)
        return made["url"], Attempt(*(made[name] for name in Attempt._fields))

    async def finish(self, code: str, attempt: Attempt) -> Identity:
        with _translated_errors():
            await self._check_issuer()
            token = await self._client.fetch_access_token(
                self._redirect_uri, code=code, code_verifier=attempt.code_verifier
            )
            audience = {"aud": {"essential": True, "value": self._config.client_id}}
            claims = await self._client.parse_id_token(token, attempt.nonce, claims_options=audience)
            if claims is None:
                raise Unauthenticated("The provider sent no ID token.")
            subject = claims["sub"]
            # Some providers give the address only at their userinfo endpoint.
            if "email_verified" not in claims and "userinfo_endpoint" in self._client.server_metadata:
                claims = await self._client.userinfo(token={**token, "userinfo": claims})
        is_verified = claims.get("email_verified") in (True, "true") and claims.get("email")
        return Identity(
            self._config.issuer, subject, PersonAddress.parse({"email": claims["email"]}).email if is_verified else None
        )

    async def _check_issuer(self) -> None:
        """ID tokens are checked against the issuer that the discovery document names, so that must be ours."""
        named = str((await self._client.load_server_metadata()).get("issuer"))
        if named.rstrip("/") != self._config.issuer:
            raise Unavailable(f"BACKCHANNEL_OIDC_ISSUER must be the provider's own name for itself: {named[:200]}")


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise Unauthenticated(f"Single sign-on failed: {str(error)[:200]}") from None
    except (httpx2.HTTPError, ValueError) as error:
        logger.warning("The OpenID provider failed: %r", error)
        raise Unavailable("The single sign-on provider cannot be reached, or its answer cannot be read.") from None
