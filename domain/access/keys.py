"""Projects, their keys, and what a key allows."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Annotated, ClassVar
from uuid import UUID

from pydantic import BaseModel, Field, computed_field

from domain.common.errors import InvalidInput
from domain.common.inputs import Choice, Id, Input, Many, StrictInput, Text
from domain.privacy.scrubbing import Privacy

DEFAULT_PROJECT = "default"
MIN_KEY_LENGTH = 24
# The `source` of the key that stands for a person in a project. Nobody has its secret.
MEMBERSHIP = "member"
# The id of the key with which commands and background jobs act. It is not stored.
OPERATOR_KEY_ID = UUID(int=0)

_SCRUBBING = "Whether e-mail addresses, phone numbers, card numbers and IBANs are scrubbed from what arrives."
_RETENTION = "Reports are deleted after this many days. With null, the installation's setting applies."
_MAX_LIMIT = 1_000_000_000
_PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class Scope(Choice):
    """What a key allows."""

    SUBMIT = "submit", "Submitting reports."
    READ = "read", "Reading and subscribing."
    TRIAGE = "triage", "READ, and updating reports and issues."
    QUERY = "query", "The reputation tools."
    ADMIN = "admin", "Everything in the project, deleting included."
    INSTANCE = "instance", "ADMIN, and managing the projects and people of the whole installation."


_IMPLIED = {Scope.TRIAGE: {Scope.READ}, Scope.ADMIN: set(Scope) - {Scope.INSTANCE}, Scope.INSTANCE: set(Scope)}


def with_implied_scopes(scopes: Iterable[Scope]) -> frozenset[Scope]:
    return frozenset(implied for scope in scopes for implied in {scope, *_IMPLIED.get(scope, ())})


class Project(BaseModel):
    """A project, with its settings."""

    id: int = Field(exclude=True)
    name: str = Field(description="Its name.")
    created_at: datetime = Field(description="When it was made.")
    scrub_personal_data: bool = Field(description=_SCRUBBING)
    retention_days: int | None = Field(description=_RETENTION)
    hash_key: bytes = Field(exclude=True, repr=False)

    @property
    def privacy(self) -> Privacy:
        return Privacy(self.hash_key, self.scrub_personal_data)


class ProjectUpdate(StrictInput):
    clearable: ClassVar[frozenset[str]] = frozenset({"retention_days"})

    scrub_personal_data: bool | None = Field(None, description=_SCRUBBING)
    retention_days: int | None = Field(None, ge=1, le=36_500, description=_RETENTION)


def check_project_name(name: str) -> str:
    """Validate a project name, which must be safe in a URL and in a comma-separated setting."""
    if not _PROJECT_NAME.fullmatch(name):
        raise InvalidInput(
            "A project's name is 1 to 64 letters, digits, dots, hyphens and underscores, led by a letter or digit.",
            "name",
        )
    return name


_RATE_LIMIT = "Requests a minute, in each process. Null means the server's own limit."
_DAILY_ALERT_LIMIT = "How many new issues its reports may alert on in a UTC day. Null means no limit."
_ENVIRONMENT = "The environment of the reports and calls that it sends without one."


class KeySettings(StrictInput):
    """What a key that is handed to strangers may do, and its environment. Null means that it has none of its own."""

    clearable: ClassVar[frozenset[str]] = frozenset({"rate_limit", "daily_alert_limit", "environment"})

    rate_limit: Annotated[int, Field(ge=1, le=_MAX_LIMIT)] | None = Field(None, description=_RATE_LIMIT)
    daily_alert_limit: Annotated[int, Field(ge=0, le=_MAX_LIMIT)] | None = Field(None, description=_DAILY_ALERT_LIMIT)
    environment: Text | None = Field(None, description=_ENVIRONMENT)


class KeyRequest(KeySettings):
    name: Text = Field(description="What it is for.")
    scopes: Many[Scope] = Field(description="What it allows; at least one.")


class KeyCreation(KeyRequest):
    project: Text | None = Field(
        None, description="Another project than the caller's. That needs the scope `instance`."
    )


class KeyId(StrictInput):
    id: Id = Field(description="The key's id.")


class KeyDigests(Input):
    digests: Many[Annotated[str, Field(pattern="^[0-9a-f]{16}$")]] = Field(
        max_length=100, description="For each key, the first 16 hex digits of its SHA-256."
    )


class RecognizedKeys(BaseModel):
    """Those of the given keys that are, or were, this project's."""

    digests: list[str] = Field(description="Their digests, as given.")


class KeyUpdate(KeySettings, KeyId):
    pass


class Revocation(KeyId):
    descendants: bool = Field(False, description="Also revoke the keys that it made, and those that they made.")


class Grant(BaseModel):
    """The OAuth request that an owner approved."""

    client_id: str = Field(
        description="The URL of the client's metadata document, or the id that it was given at registration."
    )
    resource: str = Field(description="The path of the one endpoint that accepts its tokens.")
    redirect_uri: str = Field(description="Where the authorization code was sent.")
    code_challenge: str = Field(exclude=True)


class Key(BaseModel):
    """A key of the project, or an OAuth grant. Only hashes of its secrets are kept."""

    id: UUID = Field(description="A UUID, which is not the secret.")
    name: str = Field(description="What it is for. A report's history shows this name.")
    scopes: list[Scope] = Field(description="The scopes that it was given.")
    created_at: datetime = Field(description="When it was made.")
    rate_limit: int | None = Field(None, description=_RATE_LIMIT)
    daily_alert_limit: int | None = Field(None, description=_DAILY_ALERT_LIMIT)
    environment: str | None = Field(None, description=_ENVIRONMENT)
    created_by: str | None = Field(None, description="The person or key that made it, if that was recorded.")
    created_by_key: UUID | None = Field(None, description="The id of the key that made it.")
    owner: str | None = Field(None, description="The person for whom it acts. It ends if they are removed or demoted.")
    needs_review: bool = Field(
        False, description="Whether it can only submit, and its maker has been removed or demoted."
    )
    source: str | None = Field(None, exclude=True)
    counted_on: date | None = Field(None, exclude=True)
    issues_counted: int = Field(0, exclude=True)
    granted_by: UUID | None = Field(None, description="The key that made this grant. Revoking it revokes the grant.")
    oauth_grant: Grant | None = Field(None, description="Null unless it is an OAuth grant.")

    @property
    def summary(self) -> str:
        return f"{self.name} ({', '.join(self.scopes)}), {self.id}"

    @computed_field(return_type=int | None)  # type: ignore[prop-decorator]
    @property
    def new_issues_today(self) -> int | None:
        """How many issues its reports have started since midnight UTC. Null without a daily alert limit."""
        if self.daily_alert_limit is None:
            return None
        return self.issues_counted if self.counted_on == datetime.now(UTC).date() else 0


class NewKey(BaseModel):
    """A key that has just been made."""

    key: Key = Field(description="The key.")
    secret: str = Field(description="What to send as the bearer token. It cannot be shown again.")


class Viewer(BaseModel):
    """Whoever is asking."""

    project: str = Field(description="The name of the key's project.")
    scopes: list[Scope] = Field(description="The scopes that the key was given.")
    email: str | None = Field(description="The person who is asking, or for whom the key acts.")


@dataclass(slots=True, eq=False)
class Caller:
    """An authenticated key. All of its requests share one instance, so revocation reaches those in progress."""

    project_id: int
    project: str
    key: Key
    digest: bytes
    # This includes implied scopes.
    scopes: frozenset[Scope]
    privacy: Privacy
    revoked: bool = False

    @property
    def key_id(self) -> UUID | None:
        """The id of its stored key or membership. The command line has none."""
        return None if self.key.id == OPERATOR_KEY_ID else self.key.id

    @property
    def name(self) -> str:
        """Who acts, as histories and the audit log say it. Only a person's name can begin with an e-mail address."""
        key = self.key
        if key.owner:
            return key.owner if key.source == MEMBERSHIP else f"{key.owner} via {key.name}"
        return f"key “{key.name}”" if "@" in key.name else key.name


def new_secret() -> str:
    return f"bck_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> bytes:
    """Hash a key for storage and look-up. Keys are long and random, so a fast unsalted hash is safe."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
