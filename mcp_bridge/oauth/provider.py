"""The storage interface of the SDK's authorization server, on the grants' resolvers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from mcp.server.auth import provider as sdk
from mcp.shared.auth import InvalidRedirectUriError, OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl, InstanceOf

from domain.access.grants import (
    CONSENT_PATH,
    RESOURCES,
    AuthorizationRequest,
    OAuthTokenKind,
    StoredToken,
    resource_paths,
)
from domain.access.keys import Scope, new_secret, with_implied_scopes
from domain.access.oauth_clients import Client, RegisteredClient, is_metadata_url
from domain.common.errors import BackchannelError, InvalidInput
from resolvers.access import grants
from resolvers.context import Context


class _AuthorizingClient(OAuthClientInformationFull):
    metadata: InstanceOf[Client]

    def validate_scope(self, requested_scope: str | None) -> list[str] | None:
        """Allow any, because the owner chooses the scopes."""
        return (requested_scope or "").split()

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        if redirect_uri is None:
            return super().validate_redirect_uri(None)
        try:
            self.metadata.check_redirect(str(redirect_uri))
        except InvalidInput as error:
            raise InvalidRedirectUriError(error.message) from None
        return redirect_uri


class _Code(sdk.AuthorizationCode):
    stored: InstanceOf[StoredToken]


class _Refresh(sdk.RefreshToken):
    stored: InstanceOf[StoredToken]


class _Access(sdk.AccessToken):
    stored: InstanceOf[StoredToken]


@dataclass
class Provider(sdk.OAuthAuthorizationServerProvider[_Code, _Refresh, _Access]):
    """Serves one request."""

    ctx: Context
    issuer: str
    # The client of an authorization request.
    client: Client | None = None
    # The form of a token request, and its Basic password. The SDK reads both, but passes on neither.
    form: Mapping[str, str] = field(default_factory=dict)
    basic_password: str = ""

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        if self.client:
            uris = [AnyUrl(uri) for uri in self.client.redirect_uris]
            return _AuthorizingClient(client_id=client_id, redirect_uris=uris, metadata=self.client)
        if is_metadata_url(client_id):
            # The document was checked at consent, so a refresh does not depend on the client's host being up.
            return OAuthClientInformationFull(client_id=client_id, token_endpoint_auth_method="none")
        if (registered := RegisteredClient.from_id(client_id)) is None:
            return None
        if registered.auth_method == "none":
            return OAuthClientInformationFull(client_id=client_id, token_endpoint_auth_method="none")
        # The secret may come either way, since clients and servers disagree on the default method.
        secret = (posted := self.form.get("client_secret")) or self.basic_password
        return OAuthClientInformationFull(
            client_id=client_id,
            token_endpoint_auth_method="client_secret_post" if posted else "client_secret_basic",
            # The SDK compares plain secrets, and we have only a hash. A random one makes it refuse a wrong secret.
            client_secret=secret if registered.has_secret(secret) else new_secret(),
        )

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        given = client_info.model_dump(mode="json", include={"client_name", "redirect_uris"})
        given["auth_method"] = client_info.token_endpoint_auth_method
        given["secret_digest"] = client_info.client_secret and RegisteredClient.digest(client_info.client_secret)
        try:
            client = RegisteredClient.parse(given)
            client_info.client_id = client.to_id()
        except BackchannelError as error:
            is_redirect = error.field == "redirect_uris"
            raise sdk.RegistrationError(
                "invalid_redirect_uri" if is_redirect else "invalid_client_metadata", error.message
            ) from None
        client_info.redirect_uris = [AnyUrl(uri) for uri in client.redirect_uris]

    async def authorize(self, client: OAuthClientInformationFull, params: sdk.AuthorizationParams) -> str:
        if not (resources := resource_paths(self.issuer, params.resource)):
            raise sdk.AuthorizeError("invalid_target", f"resource must be an MCP endpoint, such as {self.issuer}/mcp.")
        given = params.model_dump(mode="json") | {
            "client_id": client.client_id,
            # Where the indicator leaves a choice, the scopes decide.
            "resource": min(resources, key=lambda path: set(RESOURCES[path]).isdisjoint(params.scopes or ())),
            "scope": " ".join(params.scopes or ()),
        }
        try:
            request = AuthorizationRequest.parse(given)
        except BackchannelError as error:
            raise sdk.AuthorizeError("invalid_request", error.message) from None
        return f"{CONSENT_PATH}?{urlencode(request.model_dump(exclude_defaults=True))}"

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> _Code | None:
        if (stored := await grants.find_token(self.ctx, OAuthTokenKind.CODE, authorization_code)) is None:
            return None
        return _Code(
            **_common_fields(stored),
            code=authorization_code,
            # The query has checked the expiry, by the database's clock.
            expires_at=math.inf,
            code_challenge=stored.grant.code_challenge,
            redirect_uri=AnyUrl(stored.grant.redirect_uri),
            # With PKCE, a token request need not repeat the address. This has the SDK compare it only if it does.
            redirect_uri_provided_explicitly="redirect_uri" in self.form,
        )

    async def load_refresh_token(self, client: OAuthClientInformationFull, refresh_token: str) -> _Refresh | None:
        if (stored := await grants.find_token(self.ctx, OAuthTokenKind.REFRESH, refresh_token)) is None:
            return None
        token = _Refresh(token=refresh_token, **_common_fields(stored))
        # Clients repeat all the scopes that they first asked for, and the SDK refuses any that is not listed here.
        token.scopes += self.form.get("scope", "").split()
        return token

    async def load_access_token(self, token: str) -> _Access | None:
        stored = await grants.find_token(self.ctx, OAuthTokenKind.ACCESS, token)
        return _Access(token=token, **_common_fields(stored)) if stored else None

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: _Code
    ) -> OAuthToken:
        code = authorization_code
        return await self._exchange(OAuthTokenKind.CODE, code.code, code.stored, code.scopes)

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: _Refresh, scopes: list[str]
    ) -> OAuthToken:
        return await self._exchange(OAuthTokenKind.REFRESH, refresh_token.token, refresh_token.stored, scopes)

    async def revoke_token(self, token: _Access | _Refresh) -> None:
        await grants.revoke_grant(self.ctx, token.stored)

    async def _exchange(self, kind: OAuthTokenKind, token: str, stored: StoredToken, asked: list[str]) -> OAuthToken:
        resource = stored.grant.resource
        if resource not in resource_paths(self.issuer, self.form.get("resource")):
            raise sdk.TokenError("invalid_target", f"This grant is for {self.issuer}{resource}.")
        granted = with_implied_scopes(stored.key.scopes)
        # Scopes of other systems, such as `offline_access`, are ignored. With no other, all of the grant's are meant.
        wanted = [scope for scope in Scope if scope in asked] or list(Scope)
        if not (scopes := [scope for scope in wanted if scope in granted]):
            raise sdk.TokenError("invalid_scope", "The grant has none of these scopes.")
        if (issued := await grants.exchange_token(self.ctx, kind, token, stored, scopes)) is None:
            raise sdk.TokenError("invalid_grant", "This has been used already, so its grant is now revoked.")
        return OAuthToken(
            access_token=issued.access,
            refresh_token=issued.refresh,
            expires_in=int(OAuthTokenKind.ACCESS.lifetime.total_seconds()),
            scope=" ".join(scopes),
        )


def _common_fields(stored: StoredToken) -> dict[str, Any]:
    scopes = [scope.value for scope in with_implied_scopes(stored.key.scopes)]
    return {"stored": stored, "client_id": stored.grant.client_id, "scopes": scopes}
