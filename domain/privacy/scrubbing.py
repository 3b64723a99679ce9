"""Replace personal data and user ids by keyed hashes. Stored data depends on how these are derived."""

from base64 import b32encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from domain.privacy.detection import replace_personal_data

PLACEHOLDER = r"\[(?:email|phone|card|iban):[a-z2-7]{8}\]"
USER_HASH_BYTES = 16


def prehash(kind: str, value: str) -> bytes:
    """Return the first step of a keyed hash. A filter sends this to Postgres, which has the key for the second."""
    return sha256(f"{kind}:{value}".encode(errors="replace")).digest()


def user_prehash(user_id: str) -> bytes:
    """An id that is an e-mail address names the same person in any letter case. Other ids may differ by case alone."""
    return prehash("user", user_id.lower() if "@" in user_id else user_id)


@dataclass(frozen=True, slots=True)
class Privacy:
    """What a project does with personal data."""

    # One for the whole installation, so that a person can still be found in reports that moved between projects.
    hash_key: bytes = field(repr=False)
    scrubs: bool = True

    def digest(self, kind: str, value: str) -> bytes:
        return sha256(self.hash_key + prehash(kind, value)).digest()

    def user_hash(self, user_id: str) -> str:
        return sha256(self.hash_key + user_prehash(user_id)).digest()[:USER_HASH_BYTES].hex()

    def placeholder(self, kind: str, value: str) -> str:
        return f"[{kind}:{b32encode(self.digest(kind, value)[:5]).decode().lower()}]"

    def scrub(self, text: str) -> str:
        return replace_personal_data(text, self.placeholder) if self.scrubs else text


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to each key, string and whole number of a JSON value. A number that changes becomes a string."""
    if isinstance(value, str):
        return change(value)
    if type(value) is int:
        return value if (changed := change(digits := str(value))) == digits else changed
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    if not isinstance(value, Mapping):
        return value
    members: dict[str, Any] = {}
    for given, member in value.items():
        key = change(given)
        # Two keys can become one, and both values must survive.
        while key in members:
            key = f"{key} ({len(members) + 1})"
        members[key] = map_texts(member, change)
    return members
