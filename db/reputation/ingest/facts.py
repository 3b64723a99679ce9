"""The statements that every table of facts shares."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Table
from sqlmodel import SQLModel

from db.core.session import Row, Session
from domain.common.jsontext import dumps


@dataclass(frozen=True)
class Chain:
    """One chain's data, within a transaction that holds its lock."""

    session: Session
    id: int

    async def run(self, statement: str, **values: Any) -> list[Any]:
        """Run a statement that may name `%(chain)s`, and return its rows. Lists go in as JSON, which is quickest."""
        values = {name: dumps(value).decode() if isinstance(value, list) else value for name, value in values.items()}
        # Never prepared: a plan made while a table was empty would scan it all through a large import.
        cursor = await self.session.run_sql(statement, {"chain": self.id, **values})
        return await cursor.fetchall() if cursor.description else []


def rows_of(table: str) -> str:
    """SQL for the objects in `%(rows)s`, typed as the table's rows. Columns that they lack are null."""
    return f"json_populate_recordset(NULL::{table}, %(rows)s::json)"


class FactTable:
    def __init__(self, model: type[SQLModel], **derived: str) -> None:
        """`derived` gives SQL for the columns that a new row does not bring along."""
        table: Table = SQLModel.metadata.tables[str(model.__tablename__)]
        self.name = table.name
        self.key = [column.name for column in table.primary_key if column.name != "chain_id"]
        self._details = [column.name for column in table.columns if not column.primary_key]
        self._derived = {"chain_id": "%(chain)s", **derived}

    def distinct(self, rows: Iterable[Row]) -> list[Row]:
        """The last row of each key, since one statement can't write a row twice."""
        return list({tuple(row[name] for name in self.key): row for row in rows}.values())

    @property
    def upsert(self) -> str:
        """Writes those of `%(rows)s` that are new or differ. What a node said is never replaced by a file."""
        key = ["chain_id", *self.key]
        columns = [*key, *self._details]
        old, new = (", ".join(f"{side}.{name}" for name in self._details) for side in (self.name, "excluded"))
        return f"""
            INSERT INTO {self.name} ({", ".join(columns)})
            SELECT {", ".join(self._derived.get(name, name) for name in columns)} FROM {rows_of(self.name)} incoming
            ON CONFLICT ({", ".join(key)}) DO UPDATE SET ({", ".join(self._details)}) = ({new})
            WHERE (excluded.synced OR NOT {self.name}.synced) AND ({old}) IS DISTINCT FROM ({new})
        """

    @property
    def undo(self) -> str:
        """Deletes what was read from a node, from `%(block)s` on."""
        return f"DELETE FROM {self.name} WHERE chain_id = %(chain)s AND synced AND block_number >= %(block)s"


@dataclass
class Changes:
    """How many facts were written or taken back, and whom they concern."""

    count: int
    agent_ids: set[int]

    @classmethod
    def of(cls, rows: list[Any]) -> "Changes":
        """From rows that each start with an agent's id."""
        return cls(len(rows), {int(row[0]) for row in rows})
