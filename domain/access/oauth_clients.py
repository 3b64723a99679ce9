"""OAuth clients. None is stored: a client's id either holds its registration or is the URL of its metadata."""

import base64
import hmac
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import AnyHttpUrl, AnyUrl, Field, ValidationError, field_validator

from backchannel_client.definition import LOOPBACK_HOSTS
from domain.access.keys import digest_of
from domain.common.errors import BackchannelError, InvalidInput
from domain.common.inputs import Input, Text
from domain.common.jsontext import dumps, loads

MAX_ID_LENGTH = 2000
MAX_METADATA_BYTES = 16 * 1024

_MAX_NAME_LENGTH = 80
_NO_NAME = "Unnamed client"
# A browser handles these itself, so they lead to no app. They are the Fetch and URL standards' schemes, and scripts.
_BROWSER_SCHEMES = {"about", "blob", "data", "file", "ftp", "http", "https", "ws", "wss", "javascript", "vbscript"}


def secure_url(text: str) -> AnyHttpUrl | None:
    """Parse a URL as a browser does. Return None unless it is HTTPS or loopback, with no credentials or fragment."""
    with suppress(ValidationError):
        url = AnyHttpUrl(text)
        if (url.scheme == "https" or is_loopback(url)) and not (url.username or url.password or "#" in text):
            return url
    return None


def redirect_url(text: str) -> AnyUrl | None:
    """Return a secure URL or one with an app's own scheme (RFC 8252, section 7.1), and None for any other."""
    with suppress(ValidationError):
        url = AnyUrl(text)
        if is_app_url(url) and not (url.username or url.password or "#" in text):
            return url
    return secure_url(text)


def is_app_url(url: AnyUrl) -> bool:
    return url.scheme not in _BROWSER_SCHEMES


def is_loopback(url: AnyUrl) -> bool:
    return url.host in LOOPBACK_HOSTS


def is_metadata_url(client_id: str) -> bool:
    """Require the normal form, so that the host which is shown to the owner is the host that is asked."""
    url = secure_url(client_id)
    return url is not None and url.scheme == "https" and url.path != "/" and str(url) == client_id


class Client(Input):
    """A client's metadata. All of it is the client's own claim."""

    client_name: Text = _NO_NAME
    redirect_uris: Annotated[tuple[str, ...], Field(max_length=20)]

    @field_validator("client_name")
    @classmethod
    def _shorten(cls, name: str) -> str:
        return "".join(filter(str.isprintable, name))[:_MAX_NAME_LENGTH].strip() or _NO_NAME

    @field_validator("redirect_uris")
    @classmethod
    def _keep_secure(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        if not (kept := tuple(str(url) for url in map(redirect_url, given) if url)):
            raise ValueError("must hold an https, loopback or app-scheme URL with no credentials or fragment")
        return kept

    def check_redirect(self, redirect_uri: str) -> None:
        if _comparable(redirect_uri) not in map(_comparable, self.redirect_uris):
            raise InvalidInput("The client has not registered this redirect_uri.", "redirect_uri")


def _comparable(redirect_uri: str) -> object:
    """Ignore the port on loopback, since a native client listens on whichever is free (RFC 8252, section 7.3)."""
    url = redirect_url(redirect_uri)
    return (url.scheme, url.host, url.path, url.query) if url and is_loopback(url) else url


class RegisteredClient(Client):
    """A dynamic registration, which is encoded in the client's id (RFC 7591, appendix A.5.2).

    The id needs no signature: anyone may register, so forging one gains nothing, and grants are bound to the whole id.
    """

    auth_method: Literal["none", "client_secret_post", "client_secret_basic"]
    secret_digest: Text | None = None

    @staticmethod
    def digest(secret: str) -> str:
        return digest_of(secret)[:16].hex()

    def has_secret(self, secret: str) -> bool:
        return hmac.compare_digest(self.digest(secret).encode(), (self.secret_digest or "").encode())

    def to_id(self) -> str:
        fields = [self.client_name, self.redirect_uris, self.auth_method, self.secret_digest]
        client_id = base64.urlsafe_b64encode(dumps(fields)).decode().rstrip("=")
        if len(client_id) > MAX_ID_LENGTH:
            raise InvalidInput("redirect_uris are too long. Keep them under 1,000 characters in all.", "redirect_uris")
        return client_id

    @classmethod
    def from_id(cls, client_id: str) -> Self | None:
        if len(client_id) <= MAX_ID_LENGTH:
            with suppress(ValueError, BackchannelError):
                match loads(base64.b64decode(client_id + "=" * (-len(client_id) % 4), "-_", validate=True)):
                    case [name, uris, method, digest]:
                        return cls(client_name=name, redirect_uris=uris, auth_method=method, secret_digest=digest)
        return None


class ClientDocument(Client):
    """A client ID metadata document."""

    client_id: str
    client_name: Text
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: tuple[str, ...] = ()

    @classmethod
    def read(cls, url: str, content: bytes) -> Self:
        document = cls.parse(loads(content))
        if document.client_id != url:
            raise InvalidInput("client_id must be the document's own URL.", "client_id")
        if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
            raise InvalidInput("token_endpoint_auth_method must be none.", "token_endpoint_auth_method")
        return document
