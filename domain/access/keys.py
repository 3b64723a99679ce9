"""Projects, their keys, and what a key allows."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from pydantic import BaseModel

from domain.common.errors import InvalidInput
from domain.common.inputs import Choice, Input, Many, Text

DEFAULT_PROJECT = "default"
MIN_KEY_LENGTH = 24

_PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class Scope(Choice):
    SUBMIT = "submit"
    READ = "read"
    TRIAGE = "triage"
    QUERY = "query"
    ADMIN = "admin"


_IMPLIED = {Scope.TRIAGE: {Scope.READ}, Scope.ADMIN: set(Scope)}


def with_implied_scopes(scopes: Iterable[Scope]) -> frozenset[Scope]:
    return frozenset(implied for scope in scopes for implied in {scope, *_IMPLIED.get(scope, ())})


class Project(BaseModel):
    id: int
    name: str
    created_at: datetime


def check_project_name(name: str) -> str:
    """Validate a project name, which must be safe in a URL and in a comma-separated setting."""
    if not _PROJECT_NAME.fullmatch(name):
        raise InvalidInput(
            "A project's name is 1 to 64 letters, digits, dots, hyphens and underscores, led by a letter or digit.",
            "name",
        )
    return name


class KeyRequest(Input):
    name: Text
    scopes: Many[Scope]


class Key(BaseModel):
    id: UUID
    name: str
    scopes: list[Scope]
    created_at: datetime


class NewKey(BaseModel):
    key: Key
    secret: str


@dataclass(slots=True, eq=False)
class Caller:
    """An authenticated key. All of its requests share one instance, so revocation reaches those in progress."""

    project_id: int
    project: str
    key: Key
    digest: bytes
    # This includes implied scopes.
    scopes: frozenset[Scope]
    revoked: bool = False


def new_secret() -> str:
    return f"bck_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> bytes:
    """Hash a key for storage and look-up. Keys are long and random, so a fast unsalted hash is safe."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
