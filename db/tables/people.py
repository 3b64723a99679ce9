"""Accounts belong to the whole installation. A person's place in a project is a row of `api_keys`."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import Index, Text, UniqueConstraint
from sqlmodel import Field, SQLModel

from db.tables.columns import text, timestamp_now


class PersonRow(SQLModel, table=True):
    __tablename__ = "people"
    __table_args__ = (UniqueConstraint("issuer", "subject"),)

    id: UUID = Field(primary_key=True)
    # It is in lower case, and never changes.
    email: str = Field(sa_type=Text, unique=True)
    password_hash: str | None = text(nullable=True)
    issuer: str | None = text(nullable=True)
    subject: str | None = text(nullable=True)
    created_at: datetime = timestamp_now()


class PersonSessionRow(SQLModel, table=True):
    """A person's sign-in to the dashboard. It serves for all of their projects."""

    __tablename__ = "person_sessions"
    __table_args__ = (Index("person_sessions_person", "person_id"),)

    digest: bytes = Field(primary_key=True)
    person_id: UUID = Field(foreign_key="people.id", ondelete="CASCADE")
    created_at: datetime = timestamp_now()
    expires_at: datetime = timestamp_now()


class LinkRow(SQLModel, table=True):
    """A one-time link. With a project it is an invitation, and without one it resets a password."""

    __tablename__ = "account_links"

    digest: bytes = Field(primary_key=True)
    email: str = text()
    project_id: int | None = None
    role: str | None = text(nullable=True)
    made_by: str = text()
    # The link works only while this key or membership is in force. It is null for the command line.
    made_by_key: UUID | None = None
    expires_at: datetime = timestamp_now()


class AttemptRow(SQLModel, table=True):
    """The recent failed sign-ins on one account, or from one network address."""

    __tablename__ = "sign_in_attempts"

    fingerprint: str = text(primary_key=True)
    attempts: int
    expires_at: datetime = timestamp_now()
