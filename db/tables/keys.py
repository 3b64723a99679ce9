from datetime import date, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, Column, Index, Text
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, json_value, optional_timestamp, text, timestamp_now


class ProjectRow(SQLModel, table=True):
    __tablename__ = "projects"

    id: int = Field(default=None, primary_key=True)
    name: str = Field(sa_type=Text, unique=True)
    created_at: datetime = timestamp_now()
    # The key of the hashes that stand for personal data. Every project has the same one.
    hash_key: bytes
    scrub_personal_data: bool = Field(default=True, sa_column_kwargs={"server_default": "true"})
    retention_days: int | None = None
    # A deleted project keeps this row, nameless, so that a restore can tell which project its erasures were for.
    deleted_at: datetime | None = optional_timestamp()
    is_purged: bool = Field(default=False, sa_column_kwargs={"server_default": "false"})


class KeyRow(SQLModel, table=True):
    """An API key. It is looked up by digest before its project is known, so digests are unique across projects."""

    __tablename__ = "api_keys"
    __table_args__ = (Index("api_keys_owner", "owner"),)

    project_id: int = Field(primary_key=True, foreign_key="projects.id")
    id: UUID = Field(primary_key=True)
    name: str = text()
    digest: bytes = Field(unique=True)
    scopes: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    # This is set on the keys that `serve` manages: the configured admin key and the first start's keys.
    # It also marks a membership.
    source: str | None = text(nullable=True)
    created_at: datetime = timestamp_now()
    revoked_at: datetime | None = optional_timestamp()
    rate_limit: int | None = None
    daily_alert_limit: int | None = None
    environment: str | None = text(nullable=True)
    # The number of new issues that have counted against the daily limit, and their UTC day.
    issues_counted: int = big_integer(default="0")
    counted_on: date | None = None
    # These are set on an OAuth grant, whose row is deleted when it is revoked or expires.
    granted_by: UUID | None = None
    oauth_grant: dict[str, Any] | None = json_value(nullable=True)
    # The address of the person to whom it belongs. A key that another key makes belongs to the same person.
    owner: str | None = text(nullable=True)
    created_by: str | None = text(nullable=True)
    created_by_key: UUID | None = None
    needs_review: bool = Field(default=False, sa_column_kwargs={"server_default": "false"})
