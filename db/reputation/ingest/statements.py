"""Statements shared by the tables that store on-chain records."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table
from sqlmodel import SQLModel

from db.core.session import Row, Session
from domain.common.jsontext import dumps


@dataclass(frozen=True)
class ChainTransaction:
    """A transaction that holds the write lock of one chain's data."""

    session: Session
    id: int

    async def run(self, statement: str, **values: Any) -> list[Any]:
        """Run SQL with `%(chain)s` bound, and return its rows. Lists are sent as JSON, which is fastest."""
        values = {name: dumps(value).decode() if isinstance(value, list) else value for name, value in values.items()}
        # Never prepared: a plan made while a table was empty would scan it all through a large import.
        cursor = await self.session.run_sql(statement, {"chain": self.id, **values})
        return await cursor.fetchall() if cursor.description else []


def rows_of(table: str) -> str:
    """Return SQL that reads the JSON in `%(rows)s` as rows of the table. Missing columns are null."""
    return f"json_populate_recordset(NULL::{table}, %(rows)s::json)"


class RecordTable:
    def __init__(self, model: type[SQLModel], **derived: str) -> None:
        """`derived` maps columns that incoming rows lack to the SQL that computes them."""
        table: Table = SQLModel.metadata.tables[str(model.__tablename__)]
        self._key = [column.name for column in table.primary_key if column.name != "chain_id"]
        key, details = ["chain_id", *self._key], [column.name for column in table.columns if not column.primary_key]
        values = [{"chain_id": "%(chain)s", **derived}.get(name, name) for name in key + details]
        old, new = (", ".join(f"{side}.{name}" for name in details) for side in (table.name, "excluded"))
        # Writes the new or changed `%(rows)s`. Imported rows never replace synced ones.
        self.upsert = f"""
            INSERT INTO {table.name} ({", ".join(key + details)})
            SELECT {", ".join(values)} FROM {rows_of(table.name)} incoming
            ON CONFLICT ({", ".join(key)}) DO UPDATE SET ({", ".join(details)}) = ({new})
            WHERE (excluded.synced OR NOT {table.name}.synced) AND ({old}) IS DISTINCT FROM ({new})
        """
        self.undo = f"DELETE FROM {table.name} WHERE chain_id = %(chain)s AND synced AND block_number >= %(block)s"

    def distinct(self, rows: Iterable[Row]) -> list[Row]:
        """Keep the last row for each key, since one upsert can't write a row twice."""
        return list({tuple(row[name] for name in self._key): row for row in rows}.values())


@dataclass
class Changes:
    """The number of records written or deleted, and the agents affected."""

    count: int
    agent_ids: set[int]

    @classmethod
    def of(cls, rows: list[Any]) -> "Changes":
        """Summarise rows whose first column is an agent id."""
        return cls(len(rows), {int(row[0]) for row in rows})
