"""Projects, their keys, and what a key allows."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, ClassVar
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.errors import InvalidInput
from domain.common.inputs import Choice, Input, Many, Text

DEFAULT_PROJECT = "default"
MIN_KEY_LENGTH = 24

_MAX_LIMIT = 1_000_000_000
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


class KeyLimits(Input):
    """What a key that is handed to strangers may do. Null means that the key has no limit of its own."""

    clearable: ClassVar[frozenset[str]] = frozenset({"rate_limit", "daily_alert_limit"})

    rate_limit: Annotated[int, Field(ge=1, le=_MAX_LIMIT)] | None = None
    daily_alert_limit: Annotated[int, Field(ge=0, le=_MAX_LIMIT)] | None = None


class KeyRequest(KeyLimits):
    name: Text
    scopes: Many[Scope]


class Grant(BaseModel):
    """The OAuth request that an owner approved."""

    client_id: str
    # The path of the one endpoint that accepts its tokens.
    resource: str
    redirect_uri: str
    redirect_uri_given: bool
    code_challenge: str


class Key(BaseModel):
    id: UUID
    name: str
    scopes: list[Scope]
    created_at: datetime
    rate_limit: int | None = None
    daily_alert_limit: int | None = None
    counted_on: date | None = None
    issues_counted: int = 0
    # These are set on an OAuth grant: the key that consented, and what to.
    granted_by: UUID | None = None
    oauth_grant: Grant | None = None

    @property
    def new_issues_today(self) -> int | None:
        """How many issues its reports have started since midnight UTC. They are counted only under a cap."""
        if self.daily_alert_limit is None:
            return None
        return self.issues_counted if self.counted_on == datetime.now(UTC).date() else 0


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
