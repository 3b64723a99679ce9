import hashlib
import secrets
from datetime import timedelta
from enum import Enum


class TokenKind(Enum):
    """A kind of token. Its value is the token's lifetime."""

    SESSION = timedelta(days=14)
    LINK = timedelta(hours=1)

    def digest(self, token: str) -> bytes:
        """Hash a token with its kind as personalisation, so that it cannot be used as a key or as the other kind."""
        return hashlib.blake2b(token.encode(errors="replace"), digest_size=32, person=self.name.encode()).digest()


def project_path(project: str) -> str:
    """Return what precedes the path of a dashboard page to bind it to a project. A name needs no quoting."""
    return f"/p/{project}"


def new_token() -> str:
    return secrets.token_urlsafe(32)
