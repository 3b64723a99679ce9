"""Statements shared by the tables that store on-chain records."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table
from sqlmodel import SQLModel

from db.core.session import Row, Session
from domain.common.jsontext import dumps
from domain.reputation.ingest.models import UNNAMED_FILE


@dataclass(frozen=True)
class ChainTransaction:
    """A transaction that holds the write lock of one chain's data."""

    session: Session
    id: int
    # The file that is being imported or removed.
    file: str = UNNAMED_FILE

    async def run(self, statement: str, **values: Any) -> list[Any]:
        """Run SQL with `%(chain)s` and `%(file)s` bound, and return its rows. Lists go as JSON, for speed."""
        values = {name: dumps(value).decode() if isinstance(value, list) else value for name, value in values.items()}
        # Never prepared: a plan made while a table was empty would scan it all through a large import.
        cursor = await self.session.run_sql(statement, {"chain": self.id, "file": self.file, **values})
        return await cursor.fetchall() if cursor.description else []


def rows_of(table: str) -> str:
    """Return SQL that reads the JSON in `%(rows)s` as rows of the table. Missing columns are null."""
    return f"json_populate_recordset(NULL::{table}, %(rows)s::json)"


class RecordTable:
    def __init__(self, model: type[SQLModel], **derived: str) -> None:
        """`derived` maps columns that incoming rows lack to the SQL that computes them."""
        table: Table = SQLModel.metadata.tables[str(model.__tablename__)]
        self.name = table.name
        self._key = [column.name for column in table.primary_key if column.name != "chain_id"]
        key = ["chain_id", *self._key]
        details = [column.name for column in table.columns if not column.primary_key and column.name != "files"]
        values = [{"chain_id": "%(chain)s", **derived}.get(name, name) for name in key + details]
        old, new = (", ".join(f"{side}.{name}" for name in details) for side in (table.name, "excluded"))
        # Writes the new or changed `%(rows)s`. Imported rows never replace synced ones.
        self.upsert = f"""
            INSERT INTO {table.name} ({", ".join(key + details)}, files)
            SELECT {", ".join(values)}, ARRAY[%(file)s::text] FROM {rows_of(table.name)} incoming
            ON CONFLICT ({", ".join(key)}) DO UPDATE SET ({", ".join(details)}, files) = ({new}, excluded.files)
            WHERE (excluded.synced OR NOT {table.name}.synced) AND ({old}) IS DISTINCT FROM ({new})
        """
        # Matches the stored row `r` to the one of `%(rows)s` named `k`.
        self.same_key = " AND ".join(["r.chain_id = %(chain)s", *(f"r.{name} = k.{name}" for name in self._key)])

    def delete(self, condition: str) -> str:
        return f"DELETE FROM {self.name} WHERE chain_id = %(chain)s AND {condition}"

    async def store(self, chain: ChainTransaction, upsert: str, rows: Iterable[Row]) -> list[Any]:
        """Run a statement built on `self.upsert`, and note the file on the rows that were already there."""
        # One upsert can't write a row twice, so the last row of each key counts.
        distinct = list({tuple(row[name] for name in self._key): row for row in rows}.values())
        written = await chain.run(upsert, rows=distinct)
        if len(written) < len(distinct) and not distinct[0]["synced"]:
            await chain.run(
                f"""
                UPDATE {self.name} r SET files = r.files || %(file)s::text FROM {rows_of(self.name)} k
                WHERE {self.same_key} AND NOT r.synced AND %(file)s::text <> ALL(r.files)
                """,
                rows=distinct,
            )
        return written


@dataclass
class Changes:
    """The number of records written or deleted, and the agents affected."""

    count: int
    agent_ids: set[int]

    @classmethod
    def of(cls, rows: list[Any]) -> "Changes":
        """Summarise rows whose first column is an agent id."""
        return cls(len(rows), {int(row[0]) for row in rows})
