from datetime import datetime
from typing import Any
from uuid import UUID

from sqlmodel import Field, SQLModel

from db.tables.columns import json_value, optional_timestamp, project_key, text, timestamp_now

# An erasure under this id was for every project. It is never due itself: a restore copies it to each project.
ALL_PROJECTS = 0


class ErasureRow(SQLModel, table=True):
    """A `domain.privacy.erasure.Erasure`. It is kept for good, since a backup of any age may be restored."""

    __tablename__ = "erasures"

    project_id: int = project_key()
    id: UUID = Field(primary_key=True)
    created_at: datetime = timestamp_now()
    # When a background job is to take it up, in case it was interrupted or a restore undid it. Null once it is done.
    due_at: datetime | None = optional_timestamp()
    hash_key: bytes
    user_hash: str | None = text(nullable=True)
    phrases: Any = json_value()
