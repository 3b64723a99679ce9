from datetime import date, datetime
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, Column, ForeignKeyConstraint, Index, Text
from sqlalchemy import text as sql
from sqlmodel import Field, SQLModel

from db.tables.columns import (
    big_integer,
    environment_key,
    json_value,
    optional_timestamp,
    project_key,
    text,
    timestamp_now,
)


class AlertTargetRow(SQLModel, table=True):
    """An alert rule, with its destination."""

    __tablename__ = "alert_targets"
    __table_args__ = (Index("alert_targets_name", "project_id", "name", unique=True),)

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    name: str = text()
    url: str = text()
    format: str = text()
    # Null means all types, those of later releases too.
    types: list[str] | None = Field(None, sa_column=Column(ARRAY(Text)))
    filter: dict[str, Any] = json_value()
    # Whether a caller with the `instance` scope gave the URL. Any other URL must lead to a public address.
    privileged: bool
    # Stored unhashed, because it signs each message.
    secret: str = text()
    created_at: datetime = timestamp_now()
    # One process has the exclusive right to deliver until this time.
    leased_until: datetime = timestamp_now()
    last_error: str | None = text(nullable=True)
    last_delivered_at: datetime | None = optional_timestamp()
    # The weeks that had ended by this time need no summary.
    summarized_at: datetime = timestamp_now()
    # True after a 410. Alerts are still queued, but none is sent.
    disabled: bool = Field(False, sa_column_kwargs={"server_default": "false"})


class AlertRow(SQLModel, table=True):
    """The outbox. Finished alerts are retained, because the rate limit and the spike cooldown read them."""

    __tablename__ = "alerts"
    __table_args__ = (
        ForeignKeyConstraint(
            ["project_id", "target_id"], ["alert_targets.project_id", "alert_targets.id"], ondelete="CASCADE"
        ),
        Index("alerts_due", "project_id", "target_id", "due_at", postgresql_where=sql("due_at IS NOT NULL")),
        Index("alerts_tried", "project_id", "target_id", "tried_at", postgresql_where=sql("tried_at IS NOT NULL")),
        Index("alerts_issue", "project_id", "issue_id", postgresql_where=sql("issue_id IS NOT NULL")),
        Index("alerts_digest", "project_id", "digest_id", postgresql_where=sql("digest_id IS NOT NULL")),
    )

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    target_id: UUID
    kind: str = text()
    issue_id: UUID | None = None
    environment: str | None = text(nullable=True)
    # The Monday of the week that a summary is about.
    week: date | None = None
    # The digest that replaced this alert.
    digest_id: UUID | None = None
    created_at: datetime = timestamp_now()
    # True while the issue does not match the rule's filter.
    held: bool = Field(sa_column_kwargs={"server_default": "false"})
    # Null while held, and once finished.
    due_at: datetime | None = optional_timestamp()
    tried_at: datetime | None = optional_timestamp()
    attempts: int = big_integer(default="0")
    # The regressions that a release's alert is about, as they were when it was queued.
    tools: Any = json_value(nullable=True)


class ReleaseAlertRow(SQLModel, table=True):
    """A tool that an alert has named as worse in a release. The row keeps a second alert from naming it."""

    __tablename__ = "release_alerts"

    project_id: int = project_key()
    release: str = text(primary_key=True)
    tool_name: str = text(primary_key=True)
    environment: str = environment_key()
