"""Signing in to the dashboard: the tokens that stand in for a key."""

import hashlib
import secrets
from datetime import timedelta
from enum import Enum


class TokenKind(Enum):
    """The value is how long a token lasts."""

    SESSION = timedelta(days=14)
    LINK = timedelta(hours=1)

    def digest(self, token: str) -> bytes:
        """Each kind has a hash of its own, so a token cannot pass for a key or for the other kind."""
        return hashlib.blake2b(token.encode(errors="replace"), digest_size=32, person=self.name.encode()).digest()


def new_token() -> str:
    return secrets.token_urlsafe(32)
