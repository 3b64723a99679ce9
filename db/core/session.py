"""A SQLModel session that also runs hand-written SQL, on the same connection and so in the same transaction."""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import product, starmap
from typing import Any

from psycopg import AsyncCursor, postgres
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlmodel.ext.asyncio.session import AsyncSession

from db.core.connections import Connection
from db.core.quotas import ReadMeter

Parameters = Mapping[str, Any] | Sequence[Any] | None
Row = dict[str, Any]

# Hand-written SQL changes rows behind the identity map, so a query must never answer from it.
_ALWAYS_RELOAD = {"populate_existing": True, "synchronize_session": False}
_UNBOUNDED_TYPES = frozenset(postgres.types[name].oid for name in ("text", "json", "jsonb"))
# Other tasks run between the rows of a result that is larger than this.
_BYTES_DECODED_AT_ONCE = 2**20


class Session(AsyncSession):
    """Use `exec` with a statement built from the table classes. The methods here are for hot SQL and analytics."""

    def __init__(self, connection: AsyncConnection) -> None:
        super().__init__(connection, execution_options=_ALWAYS_RELOAD)
        assert connection.sync_connection is not None
        driver = connection.sync_connection.connection.driver_connection
        assert driver is not None
        self.driver: Connection = driver
        self._connection = connection
        self.meter: ReadMeter | None = None

    @property
    def is_stateless(self) -> bool:
        """Whether the ORM has not been used, and no statement or transaction is open."""
        return not self.in_transaction() and self.driver.pgconn.transaction_status == TransactionStatus.IDLE

    async def run_sql(self, sql: str, parameters: Parameters = None, *, prepare: bool = False) -> AsyncCursor[Any]:
        """Use `prepare` only if one plan suits every table size, since a plan made for an empty table may be kept."""
        return await self.driver.execute(sql, parameters, prepare=prepare, binary=bool(parameters))

    async def fetch_all(self, sql: str, parameters: Parameters = None, *, prepare: bool = False) -> list[Row]:
        cursor = await self.run_sql(sql, parameters, prepare=prepare)
        cursor.row_factory = dict_row
        return await self._decode(cursor)

    async def fetch_tuples(self, sql: str, parameters: Parameters = None, *, prepare: bool = False) -> list[Any]:
        return await self._decode(await self.run_sql(sql, parameters, prepare=prepare))

    async def fetch_values(self, sql: str, parameters: Parameters = None, *, prepare: bool = False) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in await self.fetch_tuples(sql, parameters, prepare=prepare)]

    async def _decode(self, cursor: AsyncCursor[Any]) -> list[Any]:
        if self.meter is None:
            return await cursor.fetchall()
        self.meter.add(size := _size_of_result(cursor))
        if size <= _BYTES_DECODED_AT_ONCE:
            return await cursor.fetchall()
        rows, at_once = [], max(1, cursor.rowcount * _BYTES_DECODED_AT_ONCE // size)
        while part := await cursor.fetchmany(at_once):
            rows += part
            await asyncio.sleep(0)
        return rows

    async def abort(self) -> None:
        """Discard a connection that hand-written SQL left broken or busy, which SQLAlchemy has not seen happen."""
        if self.driver.pgconn.transaction_status in (TransactionStatus.ACTIVE, TransactionStatus.UNKNOWN):
            await self._connection.invalidate()


def _size_of_result(cursor: AsyncCursor[Any]) -> int:
    if (result := cursor.pgresult) is None:
        return 0
    columns = [column for column in range(result.nfields) if result.ftype(column) in _UNBOUNDED_TYPES]
    cells = starmap(result.get_value, product(range(result.ntuples), columns))
    return sum(map(len, filter(None, cells)))
