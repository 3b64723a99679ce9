import hashlib
import secrets
from datetime import timedelta
from enum import Enum, auto

DIGEST_SIZE = 32


class TokenKind(Enum):
    # A sign-in with a key, and the link that `serve` prints to make one.
    SESSION = auto()
    LINK = auto()
    # A sign-in with an account.
    PERSON = auto()
    INVITATION = auto()
    RESET = auto()

    @property
    def lifetime(self) -> timedelta:
        return _LIFETIMES[self]

    def digest(self, token: str) -> bytes:
        """Hash a token with its kind as personalisation, so that it cannot be used as a key or as another kind."""
        return hashlib.blake2b(
            token.encode(errors="replace"), digest_size=DIGEST_SIZE, person=self.name.encode()
        ).digest()


_LIFETIMES = {
    TokenKind.SESSION: timedelta(days=14),
    TokenKind.LINK: timedelta(hours=1),
    TokenKind.PERSON: timedelta(days=14),
    TokenKind.INVITATION: timedelta(days=7),
    TokenKind.RESET: timedelta(days=1),
}


def person_digest(token: str, project: str | None) -> bytes:
    """Return what a person's caller is looked up by. One session serves all their projects, so the name follows."""
    return TokenKind.PERSON.digest(token) + f"/{project or ''}".encode(errors="replace")


def project_path(project: str) -> str:
    """Return what precedes the path of a dashboard page to bind it to a project. A name needs no quoting."""
    return f"/p/{project}"


def new_token() -> str:
    return secrets.token_urlsafe(32)
