"""Field definitions that many tables share."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ARRAY, BigInteger, CheckConstraint, Column, Computed, DateTime, SmallInteger, Text, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field


def project_key() -> Any:
    """Define the first column of a primary key. A project's row is never deleted, so there is no foreign key."""
    return Field(primary_key=True, sa_column_kwargs={"autoincrement": False})


def text(*, nullable: bool = False, primary_key: bool = False) -> Any:
    return Field(default=None, sa_column=Column(Text, nullable=nullable, primary_key=primary_key))


def environment_key() -> Any:
    """Define an environment's name as part of a primary key, where the empty text takes the place of null."""
    return Field(default="", sa_column=Column(Text(collation="C"), primary_key=True, server_default=""))


def big_integer(*, primary_key: bool = False, default: str | None = None) -> Any:
    column = Column(BigInteger, nullable=False, primary_key=primary_key, autoincrement=False, server_default=default)
    return Field(default=None, sa_column=column)


def flag() -> Any:
    return Field(default=False, sa_column_kwargs={"server_default": "false"})


def text_array() -> Any:
    return Field(sa_column=Column(ARRAY(Text), nullable=False, server_default="{}"))


def json_value(*, nullable: bool = False) -> Any:
    return Field(default=None, sa_column=Column(JSONB(none_as_null=True), nullable=nullable))


def timestamp_now() -> Any:
    """Define a timestamp column that defaults to now()."""
    return Field(default=None, sa_column=Column(DateTime(timezone=True), nullable=False, server_default=func.now()))


def optional_timestamp() -> Any:
    return Field(default=None, sa_column=Column(DateTime(timezone=True)))


def severity_rank() -> Any:
    rank = Computed("CASE severity WHEN 'low' THEN 1 WHEN 'medium' THEN 2 ELSE 3 END", persisted=True)
    return Field(sa_column=Column(SmallInteger, rank, nullable=False))


def one_of(table: str, column: str, choices: Iterable[str]) -> CheckConstraint:
    values = ", ".join(f"'{choice}'" for choice in choices)
    return CheckConstraint(f"{column} IN ({values})", name=f"{table}_{column}_known")
