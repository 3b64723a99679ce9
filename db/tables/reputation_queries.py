"""The reputation tools' cache and usage log."""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import JSON, Column, DateTime, Index, SmallInteger
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, json_value, text, timestamp_now


class QueryCacheRow(SQLModel, table=True):
    """The table is unlogged, since every row can be recomputed."""

    __tablename__ = "query_cache"
    __table_args__ = (Index("query_cache_expires", "expires_at"), {"prefixes": ["UNLOGGED"]})

    cache_key: str = text(primary_key=True)
    tier: int = Field(sa_type=SmallInteger)
    tool: str = text()
    arguments: dict[str, Any] = json_value()
    # Not JSONB, which would reorder the keys. Null while the result is being computed.
    result: dict[str, Any] | None = Field(sa_column=Column(JSON(none_as_null=True)))
    expires_at: datetime = Field(sa_column=Column(DateTime(timezone=True), nullable=False))
    created_at: datetime = timestamp_now()


class UsageRow(SQLModel, table=True):
    __tablename__ = "usage_logs"
    __table_args__ = (Index("usage_logs_project_created", "project_id", "created_at"),)

    id: UUID = Field(primary_key=True)
    # Null for a payer with no key.
    project_id: int | None
    tool: str = text()
    tier: int = Field(sa_type=SmallInteger)
    arguments: dict[str, Any] = json_value()
    # In micro-USDC.
    cost: int = big_integer()
    # How the cost was paid; null when there was none.
    method: str | None = text(nullable=True)
    cached: bool
    error_code: str | None = text(nullable=True)
    response_time_ms: int
    created_at: datetime = timestamp_now()
