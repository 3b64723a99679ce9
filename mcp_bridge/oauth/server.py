"""The OAuth endpoints. The SDK's handlers parse requests, authenticate clients and check PKCE."""

import base64
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.metadata import MetadataHandler, ProtectedResourceMetadataHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.responses import Response

from domain.access.grants import CONSENT_PATH, RESOURCES, default_scopes
from domain.common.errors import InvalidInput
from mcp_bridge.oauth.provider import Provider
from resolvers.access.oauth_clients import find_client
from resolvers.context import Context
from transport.responses import json_response

_REGISTRATION = ClientRegistrationOptions(enabled=True)


class AuthorizationServer:
    """Answers one request. Each public method is a route's handler."""

    def __init__(self, ctx: Context, issuer: str, request: Request) -> None:
        self._ctx = ctx
        self._issuer = issuer
        self._request = request

    async def resource_metadata(self, resource: str) -> Response:
        metadata = ProtectedResourceMetadata.model_validate(
            {
                "resource": self._issuer + resource,
                "authorization_servers": [self._issuer],
                "scopes_supported": default_scopes(resource),
                "resource_name": "Backchannel",
            }
        )
        return await ProtectedResourceMetadataHandler(metadata).handle(self._request)

    async def server_metadata(self) -> Response:
        return await MetadataHandler(self._metadata()).handle(self._request)

    async def openid_metadata(self) -> Response:
        """Add the fields that OpenID discovery requires, which say that no ID token is ever signed."""
        required = {
            "jwks_uri": f"{self._issuer}/oauth/jwks",
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": [],
        }
        return json_response(self._metadata().model_dump(mode="json", exclude_none=True) | required)

    async def signing_keys(self) -> Response:
        return json_response({"keys": []})

    async def register(self) -> Response:
        response = await RegistrationHandler(Provider(self._ctx, self._issuer), _REGISTRATION).handle(self._request)
        response.headers["Cache-Control"] = "no-store"
        return response

    async def authorize(self) -> Response:
        """Lead to the consent page. Errors are not redirected: anyone may register, so that is an open redirect."""
        try:
            client = await find_client(self._ctx, self._request.query_params.get("client_id", ""))
        except InvalidInput as error:
            return json_response({"error": "invalid_client", "error_description": error.message}, 400)
        response = await AuthorizationHandler(Provider(self._ctx, self._issuer, client=client)).handle(self._request)
        if (location := response.headers.get("location", CONSENT_PATH)).startswith(CONSENT_PATH):
            return response
        problem = dict(parse_qsl(urlsplit(location).query))
        return json_response({name: problem.get(name) for name in ("error", "error_description")}, 400)

    async def token(self) -> Response:
        provider = await self._provider_for_form()
        response: Response = await TokenHandler(provider, ClientAuthenticator(provider)).handle(self._request)
        return response

    async def revoke(self) -> Response:
        provider = await self._provider_for_form()
        return await RevocationHandler(provider, ClientAuthenticator(provider)).handle(self._request)

    async def _provider_for_form(self) -> Provider:
        form = {name: str(value) for name, value in (await self._request.form(max_files=0)).items()}
        provider = Provider(self._ctx, self._issuer, form=form)
        with suppress(ValueError):
            basic = self._request.headers.get("authorization", "").removeprefix("Basic ")
            provider.basic_password = base64.b64decode(basic).decode().partition(":")[2]
        return provider

    def _metadata(self) -> OAuthMetadata:
        endpoints = build_metadata(
            AnyHttpUrl(f"{self._issuer}/oauth"), None, _REGISTRATION, RevocationOptions(enabled=True)
        )
        ours = {
            "issuer": self._issuer,
            "scopes_supported": [scope for scopes in RESOURCES.values() for scope in scopes],
            "client_id_metadata_document_supported": True,
            "authorization_response_iss_parameter_supported": True,
        }
        return OAuthMetadata.model_validate(endpoints.model_dump() | ours)
