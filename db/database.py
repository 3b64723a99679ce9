"""The connection pools, with their time limits. Driver errors end here."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from typing import Any, Self

import psycopg
from psycopg.rows import dict_row
from psycopg.types.json import set_json_dumps, set_json_loads
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import exc, text
from sqlalchemy.ext.asyncio import create_async_engine
from sqlmodel.ext.asyncio.session import AsyncSession

from db.connecting import Connection, connect, connection_options, is_behind_pooler
from domain import jsontext
from domain.errors import Unavailable

logger = logging.getLogger("backchannel")

Parameters = Mapping[str, Any] | Sequence[Any] | None
Row = dict[str, Any]

POOL_SIZE = 10
_WAIT_FOR_CONNECTION = 4.0
# Past the statement time-out, so it cuts off only a database that has stopped answering.
_WAIT_FOR_ANSWER = 20.0
_TIME_LIMITS = {"statement_timeout": "15s", "lock_timeout": "5s", "idle_in_transaction_session_timeout": "15s"}
_OUTAGES = (
    psycopg.OperationalError,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.IdleInTransactionSessionTimeout,
)


def _set_statement(settings: Mapping[str, str], *, local: bool) -> str:
    return "SELECT " + ", ".join(f"set_config('{name}', '{value}', {local})" for name, value in settings.items())


_SET_SESSION_LIMITS = _set_statement(_TIME_LIMITS | {"jit": "off"}, local=False)
_SET_LOCAL_LIMITS = _set_statement(_TIME_LIMITS | {"jit": "off"}, local=True)
_LIFT_LOCAL_LIMITS = _set_statement(dict.fromkeys(_TIME_LIMITS, "0"), local=True)


class Database:
    """psycopg for hot and set-based SQL, SQLModel for the rest. One transaction uses one or the other."""

    def __init__(self, url: str) -> None:
        self.url = url
        # A pooler hands each transaction to any server connection, so nothing may be left on a session.
        self.behind_pooler = False
        options = connection_options(url)
        self._pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
            kwargs=options | {"autocommit": True, "prepare_threshold": None},
            configure=self._configure,
            min_size=2,
            max_size=POOL_SIZE,
            timeout=_WAIT_FOR_CONNECTION,
            # Giving up early keeps the back-off short; the next request starts a new attempt.
            reconnect_timeout=2,
            open=False,
        )
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            connect_args=options | {"prepare_threshold": None},
            pool_size=4,
            max_overflow=2,
            pool_timeout=_WAIT_FOR_CONNECTION,
            pool_pre_ping=True,
            hide_parameters=True,
            json_serializer=jsontext.dumps,
            json_deserializer=jsontext.loads,
            use_native_hstore=False,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        async with await connect(self.url) as probe:
            self.behind_pooler = await is_behind_pooler(probe)
        try:
            async with self._pool:
                yield self
        finally:
            await self._engine.dispose()

    @asynccontextmanager
    async def connection(self, *, within: float | None = _WAIT_FOR_ANSWER) -> AsyncIterator[Connection]:
        """For single statements, each of which commits by itself."""
        with _outages_translated():
            connection = await self._live_connection()
            watchdog = within and asyncio.get_running_loop().call_later(within, _hang_up, connection)
            try:
                if self.behind_pooler:
                    async with connection.transaction():
                        await connection.execute(_SET_LOCAL_LIMITS)
                        yield connection
                else:
                    yield connection
            finally:
                if watchdog:
                    watchdog.cancel()
                await self._pool.putconn(connection)

    @asynccontextmanager
    async def transaction(self, *, unhurried: bool = False) -> AsyncIterator[Connection]:
        """Commits on leaving. `unhurried` lifts the time limits, for an operator's long jobs."""
        async with (
            self.connection(within=None if unhurried else _WAIT_FOR_ANSWER) as connection,
            nullcontext() if self.behind_pooler else connection.transaction(),
        ):
            if unhurried:
                await connection.execute(_LIFT_LOCAL_LIMITS)
            yield connection

    @asynccontextmanager
    async def session(self) -> AsyncIterator[AsyncSession]:
        """Commits on leaving."""
        with _outages_translated():
            async with (
                asyncio.timeout(_WAIT_FOR_ANSWER),
                AsyncSession(self._engine, expire_on_commit=False) as session,
                session.begin(),
            ):
                await (await session.connection()).execute(text(_SET_LOCAL_LIMITS))
                yield session

    async def answers(self) -> bool:
        with suppress(Unavailable):
            async with self.connection(within=3) as connection:
                await connection.execute("SELECT")
            return True
        return False

    async def _configure(self, connection: Connection) -> None:
        set_json_loads(jsontext.loads, connection)
        set_json_dumps(jsontext.dumps, connection)
        # Poolers carry this one setting from one server connection to the next.
        await connection.execute("SET TimeZone TO 'UTC'")
        if not self.behind_pooler:
            await connection.execute(_SET_SESSION_LIMITS)
            connection.prepare_threshold = 2

    async def _live_connection(self) -> Connection:
        """Passes over connections that a restart of Postgres has closed, so that no request fails for them."""
        while True:
            connection = await self._pooled_connection()
            try:
                # The first read may take the server's farewell, and the second then meets the end of the stream.
                connection.pgconn.consume_input()
                connection.pgconn.consume_input()
            except psycopg.OperationalError:
                await connection.close()
                await self._pool.putconn(connection)
            else:
                return connection

    async def _pooled_connection(self) -> Connection:
        """On Python 3.11 the pool swallows a cancellation that arrives along with the connection."""
        task = asyncio.current_task()
        assert task is not None
        cancellations = task.cancelling()
        connection = await self._pool.getconn()
        if task.cancelling() > cancellations:
            await self._pool.putconn(connection)
            raise asyncio.CancelledError
        return connection


def _hang_up(connection: Connection) -> None:
    """Wakes whoever waits on the connection, with an error. Cancelling would wait for the database in turn."""
    with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)


@contextmanager
def _outages_translated() -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, exc.DBAPIError, exc.TimeoutError, TimeoutError) as error:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        if isinstance(cause, psycopg.Error) and not isinstance(cause, _OUTAGES):
            raise
        logger.warning("the database did not answer", extra={"cause": type(cause).__name__})
        if isinstance(cause, psycopg.errors.QueryCanceled):
            raise Unavailable("The database took too long. Narrow the request, or try again.") from error
        raise Unavailable("The database is not answering. Try again shortly.", retry_after=2) from error


async def fetch_all(
    connection: Connection, query: str, parameters: Parameters = None, *, prepare: bool | None = None
) -> list[Row]:
    cursor = connection.cursor(row_factory=dict_row, binary=True)
    await cursor.execute(query, parameters, prepare=prepare)
    return await cursor.fetchall()


async def fetch_tuples(
    connection: Connection, query: str, parameters: Parameters = None, *, prepare: bool | None = None
) -> list[tuple[Any, ...]]:
    cursor = await connection.execute(query, parameters, prepare=prepare, binary=True)
    return await cursor.fetchall()


async def fetch_values(connection: Connection, query: str, parameters: Parameters = None) -> list[Any]:
    """The first column of every row."""
    cursor = await connection.execute(query, parameters)
    return [row[0] for row in await cursor.fetchall()]
