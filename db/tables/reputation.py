"""Public ERC-8004 data, shared by all projects.

Each on-chain record has its own row, so records can arrive in any order and a reorganisation can delete them.
`agents`, `validations`, `rating_tags` and `ratings.revoked` are derived from them in the same transaction. Times are
Unix seconds. A row is `synced` if it was read from a node rather than imported from a file. An imported row's
`files` are all those that hold it as it is stored.
"""

from decimal import Decimal
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, Boolean, Column, Computed, Double, Index, Numeric, SmallInteger, Text, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlmodel import Field, SQLModel

from domain.reputation.ingest.models import FLAG_MIN_CLIENTS, FLAG_MIN_PERCENT, UNNAMED_FILE

# Typed loosely because SQLModel annotates `sa_type` as a class, though it takes an instance.
UINT256: Any = Numeric(78, 0)
INT128: Any = Numeric(39, 0)
BYTEWISE_TEXT: Any = Text(collation="C")
JSON_OBJECT: Any = JSONB(none_as_null=True)


def _undo_index(table: str) -> Index:
    return Index(f"ix_{table}_synced_block", "chain_id", "block_number", postgresql_where=text("synced"))


def _files() -> Any:
    return Field(sa_column=Column(ARRAY(Text), nullable=False, server_default=f"{{{UNNAMED_FILE}}}"))


class ChainRow(SQLModel):
    chain_id: int = Field(primary_key=True, sa_type=BigInteger)


class AgentRow(ChainRow, table=True):
    __tablename__ = "agents"
    __table_args__ = (Index("ix_agents_agent_id", "agent_id"),)

    agent_id: Decimal = Field(primary_key=True, sa_type=UINT256)
    owner: str | None = Field(sa_type=Text)
    token_uri: str | None = Field(sa_type=Text)
    registered_at: int | None = Field(sa_type=BigInteger)
    profile: dict[str, Any] | None = Field(sa_type=JSON_OBJECT)
    # A counter could repeat a value after a reorganisation or a restore, so this is random.
    data_version: UUID = Field(sa_column_kwargs={"server_default": text("gen_random_uuid()")})
    # Changes when the past does: with an import, a revocation or a reorganisation, but not with a newly synced rating.
    history_version: UUID = Field(sa_column_kwargs={"server_default": text("gen_random_uuid()")})


class AgentEventRow(ChainRow, table=True):
    __tablename__ = "agent_events"
    __table_args__ = (_undo_index("agent_events"),)

    agent_id: Decimal = Field(primary_key=True, sa_type=UINT256)
    block_number: int = Field(primary_key=True, sa_type=BigInteger)
    timestamp: int = Field(primary_key=True, sa_type=BigInteger)
    log_index: int = Field(primary_key=True, sa_type=BigInteger)
    is_registration: bool
    owner: str | None = Field(sa_type=Text)
    token_uri: str | None = Field(sa_type=Text)
    profile: dict[str, Any] | None = Field(sa_type=JSON_OBJECT)
    synced: bool
    files: list[str] = _files()


class RatingRow(ChainRow, table=True):
    __tablename__ = "ratings"
    __table_args__ = (
        Index(
            "ix_ratings_agent_time",
            "chain_id",
            "agent_id",
            "timestamp",
            postgresql_include=["client", "score", "tag1", "tag2", "revoked"],
        ),
        _undo_index("ratings"),
    )

    agent_id: Decimal = Field(primary_key=True, sa_type=UINT256)
    client: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    feedback_index: int = Field(primary_key=True, sa_type=BigInteger)
    timestamp: int = Field(sa_type=BigInteger)
    block_number: int = Field(sa_type=BigInteger)
    log_index: int = Field(sa_type=BigInteger)
    score: float | None = Field(sa_type=Double)
    value: Decimal = Field(sa_type=INT128)
    value_decimals: int = Field(sa_type=SmallInteger)
    is_graded: bool
    revoked: bool
    synced: bool
    files: list[str] = _files()
    tag1: str = Field(sa_type=BYTEWISE_TEXT)
    tag2: str = Field(sa_type=BYTEWISE_TEXT)
    endpoint: str | None = Field(sa_type=Text)
    file_uri: str | None = Field(sa_type=Text)
    file_hash: str | None = Field(sa_type=Text)


class RevocationRow(ChainRow, table=True):
    __tablename__ = "revocations"
    __table_args__ = (_undo_index("revocations"),)

    agent_id: Decimal = Field(primary_key=True, sa_type=UINT256)
    client: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    feedback_index: int = Field(primary_key=True, sa_type=BigInteger)
    block_number: int = Field(sa_type=BigInteger)
    synced: bool
    files: list[str] = _files()


class TagClientRow(ChainRow, table=True):
    """How often a client has used a first tag, and how often with a value other than 0 or 1."""

    __tablename__ = "tag_clients"

    tag: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    client: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    ratings: int = Field(sa_type=BigInteger)
    graded_ratings: int = Field(sa_type=BigInteger)


class RatingTagRow(ChainRow, table=True):
    __tablename__ = "rating_tags"
    __table_args__ = (Index("ix_rating_tags_flags", "chain_id", "tag", postgresql_where=text("is_flag")),)

    tag: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    clients: int = Field(sa_type=BigInteger)
    grading_clients: int = Field(sa_type=BigInteger)
    is_flag: bool = Field(
        sa_column=Column(
            Boolean,
            Computed(
                f"clients >= {FLAG_MIN_CLIENTS} AND (clients - grading_clients) * 100 >= clients * {FLAG_MIN_PERCENT}",
                persisted=True,
            ),
            nullable=False,
        )
    )


class ValidationEventRow(ChainRow, table=True):
    __tablename__ = "validation_events"
    __table_args__ = (_undo_index("validation_events"),)

    contract: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    request_hash: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    is_response: bool = Field(primary_key=True)
    block_number: int = Field(primary_key=True, sa_type=BigInteger)
    timestamp: int = Field(primary_key=True, sa_type=BigInteger)
    log_index: int = Field(primary_key=True, sa_type=BigInteger)
    agent_id: Decimal = Field(sa_type=UINT256)
    validator: str = Field(sa_type=Text)
    uri: str | None = Field(sa_type=Text)
    score: int | None = Field(sa_type=SmallInteger)
    response_hash: str | None = Field(sa_type=Text)
    tag: str | None = Field(sa_type=Text)
    synced: bool
    files: list[str] = _files()


class ValidationRow(ChainRow, table=True):
    """A request with its last response. Either half is null until it has been seen."""

    __tablename__ = "validations"
    __table_args__ = (Index("ix_validations_agent", "agent_id", "chain_id"),)

    contract: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    request_hash: str = Field(primary_key=True, sa_type=BYTEWISE_TEXT)
    agent_id: Decimal = Field(sa_type=UINT256)
    validator: str = Field(sa_type=Text)
    request_uri: str | None = Field(sa_type=Text)
    requested_at: int | None = Field(sa_type=BigInteger)
    request_block: int | None = Field(sa_type=BigInteger)
    score: int | None = Field(sa_type=SmallInteger)
    response_uri: str | None = Field(sa_type=Text)
    response_hash: str | None = Field(sa_type=Text)
    tag: str | None = Field(sa_type=Text)
    responded_at: int | None = Field(sa_type=BigInteger)
    response_block: int | None = Field(sa_type=BigInteger)


class SyncCursorRow(ChainRow, table=True):
    """The blocks of a contract that have been read, from `first_block` (inclusive) to `next_block` (exclusive)."""

    __tablename__ = "sync_cursors"

    contract: str = Field(primary_key=True, sa_type=Text)
    first_block: int = Field(sa_type=BigInteger)
    next_block: int = Field(sa_type=BigInteger)


class SyncCheckpointRow(ChainRow, table=True):
    __tablename__ = "sync_checkpoints"

    block_number: int = Field(primary_key=True, sa_type=BigInteger)
    block_hash: str = Field(sa_type=Text)
