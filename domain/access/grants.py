"""OAuth requests and tokens. A grant is a key that has no secret of its own, and is used through these tokens."""

from datetime import timedelta
from enum import StrEnum
from typing import Annotated, ClassVar, NamedTuple
from urllib.parse import urlencode, urlsplit

from pydantic import Field, field_validator

from domain.access.keys import Grant, Key, Scope, new_secret
from domain.access.oauth_clients import MAX_ID_LENGTH, redirect_url, secure_url
from domain.common.errors import InvalidInput
from domain.common.inputs import Input

CONSENT_PATH = "/oauth/consent"
MAX_GRANTS_PER_KEY = 100
# A client's parallel calls each refresh with the same token, so a refresh token works this long after its first use.
REFRESH_GRACE = timedelta(minutes=2)

# The paths that accept access tokens, and the scopes that mean something at each.
RESOURCES = {
    "/mcp": (Scope.SUBMIT, Scope.READ, Scope.TRIAGE, Scope.ADMIN),
    "/mcp/reputation": (Scope.QUERY,),
}

_SECRET_LENGTH = len(new_secret())


def default_scopes(resource: str) -> list[Scope]:
    """Return the scopes that clients are told to ask for."""
    return [scope for scope in RESOURCES[resource] if scope is not Scope.ADMIN]


def resource_paths(issuer: str, indicator: str | None) -> list[str]:
    """Return the endpoints that a resource indicator (RFC 8707) may mean. The server's address, or none, means any."""
    if not indicator:
        return list(RESOURCES)
    url = str(secure_url(indicator)).partition("?")[0].removesuffix("/")
    origin = issuer.removesuffix(urlsplit(issuer).path)
    return [path for path in RESOURCES if url in (issuer + path, issuer, origin)]


class AuthorizationRequest(Input):
    """What a client asks for. It is not stored, but carried by the consent page's URL and checked at each step."""

    verbatim: ClassVar[frozenset[str]] = frozenset({"state"})

    client_id: Annotated[str, Field(max_length=MAX_ID_LENGTH)]
    redirect_uri: Annotated[str, Field(max_length=MAX_ID_LENGTH)]
    code_challenge: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{43}$")]
    resource: str = "/mcp"
    scope: Annotated[str, Field(max_length=1000)] = ""
    state: Annotated[str, Field(max_length=4000)] | None = None

    @field_validator("redirect_uri")
    @classmethod
    def _normalize(cls, given: str) -> str:
        if (url := redirect_url(given)) is None:
            raise ValueError("must be an https, loopback or app-scheme URL with no credentials or fragment")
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
    # The prefix that all of a grant's refresh tokens share. It identifies the grant when a spent one is presented.
    SERIES = "series"

    @property
    def lifetime(self) -> timedelta:
        return _LIFETIMES[self]


_LIFETIMES = {
    OAuthTokenKind.CODE: timedelta(minutes=5),
    OAuthTokenKind.ACCESS: timedelta(hours=1),
    OAuthTokenKind.REFRESH: timedelta(days=30),
    OAuthTokenKind.SERIES: timedelta(days=30),
}


def series_of(refresh_token: str) -> str:
    return refresh_token[:_SECRET_LENGTH]


class StoredToken(NamedTuple):
    project_id: int
    key: Key
    grant: Grant


class IssuedTokens(NamedTuple):
    access: str
    refresh: str
