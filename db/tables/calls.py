from datetime import date, datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Column, DateTime, Double, Index, Numeric, Text
from sqlalchemy import text as sql
from sqlmodel import Field, SQLModel

from db.tables.columns import big_integer, environment_key, optional_timestamp, project_key, text, timestamp_now


def _name(*, primary_key: bool = False, nullable: bool = False) -> Any:
    """Define indexed text that is compared byte by byte, which is several times faster than by a locale."""
    return Field(default=None, sa_column=Column(Text(collation="C"), primary_key=primary_key, nullable=nullable))


def _moment(*, primary_key: bool = False) -> Any:
    return Field(sa_column=Column(DateTime(timezone=True), primary_key=primary_key, nullable=False))


class CallRow(SQLModel, table=True):
    __tablename__ = "calls"
    __table_args__ = (
        Index("calls_received", "project_id", "received_at"),
        Index(
            "calls_session", "project_id", "session_id", "started_at", postgresql_where=sql("session_id IS NOT NULL")
        ),
        Index("calls_trace", "project_id", "trace_id", postgresql_where=sql("trace_id IS NOT NULL")),
    )

    project_id: int = project_key()
    started_at: datetime = _moment()
    # Retention counts from here, so that the repeat of a late call is recognized too.
    received_at: datetime = timestamp_now()
    duration_ms: float = Field(sa_type=Double)
    id: str = _name(primary_key=True)
    tool_name: str = text()
    outcome: str = text()
    session_id: str | None = _name(nullable=True)
    client_type: str = text()
    release: str | None = text(nullable=True)
    environment: str | None = text(nullable=True)
    trace_id: str | None = _name(nullable=True)
    user_hash: str | None = text(nullable=True)
    # Only a call that came as a span has these. See `domain.calls.sampling` and `domain.calls.span_links`.
    weight: int | None = None
    ancestor_span_id: int | None = Field(default=None, sa_type=BigInteger)
    span_ids: list[int] | None = Field(default=None, sa_column=Column(ARRAY(BigInteger)))


class CallHourRow(SQLModel, table=True):
    """The calls that started in a UTC hour, updated in the statement that stores them."""

    __tablename__ = "call_hours"
    __table_args__ = (Index("call_hours_environment", "project_id", "release", "environment", "hour"),)

    project_id: int = project_key()
    # Empty for calls that name no release.
    release: str = _name(primary_key=True)
    hour: datetime = _moment(primary_key=True)
    tool_name: str = _name(primary_key=True)
    client_type: str = _name(primary_key=True)
    environment: str = environment_key()
    calls: int = big_integer()
    errors: int = big_integer()
    timeouts: int = big_integer(default="0")
    mistakes: int = big_integer(default="0")
    calls_variance: int = big_integer(default="0")
    errors_variance: int = big_integer(default="0")
    # See `domain.calls.histogram`.
    durations: Decimal = Field(sa_type=Numeric)


class ToolHourRow(SQLModel, table=True):
    """`CallHourRow` summed over releases and clients, for the questions that name neither."""

    __tablename__ = "tool_hours"

    project_id: int = project_key()
    hour: datetime = _moment(primary_key=True)
    tool_name: str = _name(primary_key=True)
    environment: str = environment_key()
    calls: int = big_integer()
    errors: int = big_integer()
    timeouts: int = big_integer(default="0")
    mistakes: int = big_integer(default="0")
    calls_variance: int = big_integer(default="0")
    errors_variance: int = big_integer(default="0")
    durations: Decimal = Field(sa_type=Numeric)


class CallLabelRow(SQLModel, table=True):
    """A tool, release, client or environment that has rollups of its own."""

    __tablename__ = "call_labels"

    project_id: int = project_key()
    label: str = text(primary_key=True)
    name: str = _name(primary_key=True)
    created_at: datetime = timestamp_now()
    # The last UTC day on which a call with this name arrived.
    used_on: date


class SpanArrivalRow(SQLModel, table=True):
    __tablename__ = "span_arrivals"

    project_id: int = project_key()
    last_span_at: datetime = _moment()
    last_call_at: datetime | None = optional_timestamp()
