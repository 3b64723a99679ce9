from datetime import datetime
from uuid import UUID

from sqlalchemy import ARRAY, Column, Text
from sqlmodel import Field, SQLModel

from db.tables.columns import moment, optional_moment, text


class ProjectRow(SQLModel, table=True):
    __tablename__ = "projects"

    id: int = Field(default=None, primary_key=True)
    name: str = Field(sa_type=Text, unique=True)
    created_at: datetime = moment()


class KeyRow(SQLModel, table=True):
    """A key is found by its digest before its project is known, so this table is not split by project."""

    __tablename__ = "api_keys"

    project_id: int = Field(primary_key=True, foreign_key="projects.id")
    id: UUID = Field(primary_key=True)
    name: str = text()
    digest: bytes = Field(unique=True)
    scopes: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    # Marks the keys that `serve` itself looks after.
    source: str | None = text(nullable=True)
    created_at: datetime = moment()
    revoked_at: datetime | None = optional_moment()
