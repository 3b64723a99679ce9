from sqlmodel import SQLModel

from db.tables.columns import text


class RemovalRow(SQLModel, table=True):
    """The id of something that was revoked or removed. Rows are never deleted, not even by a restore."""

    __tablename__ = "removals"

    kind: str = text(primary_key=True)
    id: str = text(primary_key=True)
