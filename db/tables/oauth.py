from datetime import datetime
from uuid import UUID

from sqlalchemy import ARRAY, Column, ForeignKeyConstraint, Index, Text
from sqlmodel import Field, SQLModel

from db.tables.columns import project_key, text, timestamp_now


class OAuthTokenRow(SQLModel, table=True):
    """A grant's authorization code, one of its access or refresh tokens, or the series of its refresh tokens."""

    __tablename__ = "oauth_tokens"
    __table_args__ = (
        ForeignKeyConstraint(["project_id", "key_id"], ["api_keys.project_id", "api_keys.id"], ondelete="CASCADE"),
        # A token is looked up before its project is known.
        Index("oauth_tokens_digest", "digest"),
    )

    project_id: int = project_key()
    key_id: UUID = Field(primary_key=True)
    digest: bytes = Field(primary_key=True)
    kind: str = text()
    # Only a code is marked. A used refresh token expires early instead.
    used: bool = Field(default=False, sa_column_kwargs={"server_default": "false"})
    scopes: list[str] = Field(sa_column=Column(ARRAY(Text), nullable=False))
    expires_at: datetime = timestamp_now()
