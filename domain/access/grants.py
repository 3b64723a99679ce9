"""OAuth requests and tokens. A grant is a key that has no secret of its own, and is used through these tokens."""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated, ClassVar, NamedTuple
from urllib.parse import urlencode

from pydantic import Field, field_validator

from domain.access.keys import Grant, Key, Scope, digest_of, new_secret
from domain.access.oauth_clients import MAX_ID_LENGTH, secure_url
from domain.common.errors import InvalidInput
from domain.common.inputs import Input

CONSENT_PATH = "/oauth/consent"
MAX_GRANTS_PER_KEY = 100

# The paths that accept access tokens, and the scopes that mean something at each.
RESOURCES = {
    "/mcp": (Scope.SUBMIT, Scope.READ, Scope.TRIAGE, Scope.ADMIN),
    "/mcp/reputation": (Scope.QUERY,),
}

_SECRET_LENGTH = len(new_secret())


def default_scopes(resource: str) -> list[Scope]:
    """Return the scopes that clients are told to ask for."""
    return [scope for scope in RESOURCES[resource] if scope is not Scope.ADMIN]


def resource_path(issuer: str, indicator: str) -> str | None:
    """Return the path that a resource indicator (RFC 8707) names, or None if it is not one of this server's."""
    url = str(secure_url(indicator)).removesuffix("/")
    return next((path for path in RESOURCES if url == issuer + path), None)


class AuthorizationRequest(Input):
    """What a client asks for. It is not stored, but carried by the consent page's URL and checked at each step."""

    verbatim: ClassVar[frozenset[str]] = frozenset({"state"})

    client_id: Annotated[str, Field(max_length=MAX_ID_LENGTH)]
    redirect_uri: Annotated[str, Field(max_length=MAX_ID_LENGTH)]
    redirect_uri_given: bool = True
    code_challenge: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{43}$")]
    # Clients of revision 2025-03-26 name no resource.
    resource: str = "/mcp"
    scope: Annotated[str, Field(max_length=1000)] = ""
    state: Annotated[str, Field(max_length=4000)] | None = None

    @field_validator("redirect_uri")
    @classmethod
    def _normalize(cls, given: str) -> str:
        if (url := secure_url(given)) is None:
            raise ValueError("must be an https or loopback URL with no credentials or fragment")
        return str(url)

    @field_validator("resource")
    @classmethod
    def _check_resource(cls, path: str) -> str:
        if path not in RESOURCES:
            raise ValueError(f"must be {' or '.join(RESOURCES)}")
        return path

    @property
    def requested_scopes(self) -> list[Scope]:
        """Unknown scopes are ignored, since clients add their own, such as `offline_access`."""
        known = [scope for scope in RESOURCES[self.resource] if scope in self.scope.split()]
        return known or default_scopes(self.resource)

    def check_scopes(self, scopes: tuple[Scope, ...]) -> None:
        if useless := [scope for scope in scopes if scope not in RESOURCES[self.resource]]:
            raise InvalidInput(f"{self.resource} has no scope {useless[0]}.", "scopes")

    def to_grant(self) -> Grant:
        return Grant.model_validate(self, from_attributes=True)

    def response_url(self, issuer: str, **result: str) -> str:
        """Return where the browser takes the owner's answer. `iss` prevents mix-up attacks (RFC 9207)."""
        parameters = result | {"iss": issuer} | ({} if self.state is None else {"state": self.state})
        return f"{self.redirect_uri}{'&' if '?' in self.redirect_uri else '?'}{urlencode(parameters)}"


class OAuthTokenKind(StrEnum):
    CODE = "code"
    ACCESS = "access"
    REFRESH = "refresh"

    @property
    def lifetime(self) -> timedelta:
        return _LIFETIMES[self]


_LIFETIMES = {
    OAuthTokenKind.CODE: timedelta(minutes=5),
    OAuthTokenKind.ACCESS: timedelta(hours=1),
    OAuthTokenKind.REFRESH: timedelta(days=30),
}


def new_refresh_token(previous: str | None = None) -> str:
    """All of a grant's refresh tokens begin alike, so that one row recognises the reuse of any earlier one."""
    return (previous or new_secret())[:_SECRET_LENGTH] + new_secret()


def lookup_digest(token: str) -> bytes:
    """Hash the part of a token that finds its row: the whole of it, but for a refresh token."""
    return digest_of(token[:_SECRET_LENGTH])


class StoredToken(NamedTuple):
    project_id: int
    key: Key
    grant: Grant


class IssuedTokens(NamedTuple):
    access: str
    refresh: str
