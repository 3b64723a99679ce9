"""People: their accounts, their roles in projects, and the links that invite them or reset a password."""

import hashlib
from datetime import datetime, timedelta
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field

from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.common.inputs import Choice, Input, StrictInput, Text
from domain.messages import valid_address

MIN_PASSWORD = 12
MAX_PASSWORD = 256
# Failed sign-ins are limited for each account and for each network address, within this time.
ATTEMPT_WINDOW = timedelta(minutes=15)
MAX_ATTEMPTS_ON_ACCOUNT = 10
MAX_ATTEMPTS_FROM_ADDRESS = 100

INVITATION_PATH = "/invitation"
RESET_PATH = "/reset"

Email = Annotated[Text, AfterValidator(valid_address), AfterValidator(str.lower)]


class Role(Choice):
    """What a person may do in a project."""

    VIEWER = "viewer", "Read everything: the scope `read`."
    TRIAGER = "triager", "Also update reports and issues: the scope `triage`."
    ADMIN = "admin", "Also delete, and manage keys, members and settings: the scope `admin`."

    @property
    def scope(self) -> Scope:
        return _SCOPES[self]

    @classmethod
    def with_scope(cls, scope: str) -> "Role":
        return next(role for role in cls if role.scope == scope)

    def is_below(self, other: "Role") -> bool:
        return list(Role).index(self) < list(Role).index(other)


_SCOPES = {Role.VIEWER: Scope.READ, Role.TRIAGER: Scope.TRIAGE, Role.ADMIN: Scope.ADMIN}


class Member(BaseModel):
    """A person's place in a project."""

    email: str = Field(description="The address of their account. It names them in activity and as an assignee.")
    project: str = Field(description="The project's name.")
    role: Role = Field(description="What they may do there.")
    invited_by: str | None = Field(description="Who gave them this role. Null if they joined by their domain.")
    created_at: datetime = Field(description="When they joined, or were last demoted.")
    project_id: int = Field(exclude=True)
    # A membership is stored as a key that has no secret, so that a person is a caller as any other.
    key_id: UUID = Field(exclude=True)


class Person(BaseModel):
    """An account on this server."""

    email: str = Field(description="Its address.")
    has_password: bool = Field(description="Whether it can sign in with a password.")
    uses_sign_on: bool = Field(description="Whether it can sign in through the OpenID provider.")
    memberships: list[Member] = Field(description="Its projects.")
    created_at: datetime = Field(description="When it was made.")


class Invitation(BaseModel):
    """An invitation that has not been accepted yet."""

    email: str = Field(description="Whom it is for.")
    role: Role = Field(description="The role that it gives.")
    invited_by: str = Field(description="Who made it.")
    expires_at: datetime = Field(description="When its link stops working.")


class OneTimeLink(BaseModel):
    """A link to pass on to a person. It works once, and cannot be shown again."""

    url: str = Field(description="The address to open in a browser.")
    expires_at: datetime = Field(description="When it stops working.")


class PersonAddress(StrictInput):
    email: Email = Field(description="The person's e-mail address.")


class Force(Input):
    force: bool = Field(False, description="Go on even if a project is left with no admin among its members.")


class RoleChoice(Input):
    role: Role = Field(description="What they may do in the project.")


class InvitationRequest(RoleChoice, PersonAddress):
    project: Text | None = Field(
        None, description="Another project than the caller's. That needs the scope `instance`."
    )


class MemberUpdate(Force, RoleChoice, PersonAddress):
    pass


class Removal(Force, PersonAddress):
    pass


def check_password(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise InvalidInput(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} characters.", "password")
    return password


def fingerprint(*parts: str) -> str:
    """Hash an address or an identity, for a record that must recognise it but need not show it."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
