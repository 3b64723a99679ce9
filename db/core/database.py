"""The connection pool and its time limits. Driver errors are translated here."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Self

import psycopg
from psycopg.types.json import set_json_dumps, set_json_loads
from sqlalchemy import event, exc
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from db.core.connections import Connection, connect, connection_options, is_behind_pooler
from db.core.session import Session
from domain.common import jsontext
from domain.common.errors import TimedOut, Unavailable

logger = logging.getLogger("backchannel")

POOL_SIZE = 16
_POOL_TIMEOUT = 4.0
# Longer than the statement timeout, so it cuts off only a database that has stopped answering.
_RESPONSE_TIMEOUT = 20.0
_TIME_LIMITS = {"statement_timeout": "15s", "lock_timeout": "5s", "idle_in_transaction_session_timeout": "15s"}
# A statement ends before intake gives up waiting for its locks, and a wait for a lock never counts as its own time.
_SHORT_TIME_LIMITS = _TIME_LIMITS | {"statement_timeout": "4s", "lock_timeout": "2s"}
_TIMEOUTS = (psycopg.errors.QueryCanceled, psycopg.errors.IdleInTransactionSessionTimeout)
_OUTAGES = (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)
# psycopg counts "program limit exceeded" as operational, but the data causes it.
_DATA_TOO_LARGE = "54"


def _set_statement(settings: Mapping[str, str], *, local: bool) -> str:
    return "SELECT " + ", ".join(f"set_config('{name}', '{value}', {local})" for name, value in settings.items())


_SET_SESSION_LIMITS = _set_statement(_TIME_LIMITS | {"jit": "off"}, local=False)
_SET_LOCAL_LIMITS = _set_statement(_TIME_LIMITS | {"jit": "off"}, local=True)
_LIFT_LOCAL_LIMITS = _set_statement(dict.fromkeys(_TIME_LIMITS, "0"), local=True)
_SET_SHORT_LIMITS = _set_statement(_SHORT_TIME_LIMITS | {"jit": "off"}, local=True)

_has_short_limits = ContextVar("has_short_limits", default=False)


@contextmanager
def short_time_limits() -> Iterator[None]:
    """Shorten the time limits of the transactions in this block, so that a slow one cannot make intake fail."""
    token = _has_short_limits.set(True)
    try:
        yield
    finally:
        _has_short_limits.reset(token)


class Database:
    def __init__(self, url: str) -> None:
        self.url = url
        # A pooler hands each transaction to any server connection, so no setting may be left on one.
        self.behind_pooler = False
        # Callers queue here, first come first served. SQLAlchemy's own queue lets a newcomer overtake.
        self._slots = asyncio.Semaphore(POOL_SIZE)
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=_POOL_TIMEOUT,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=jsontext.dumps,
            use_native_hstore=False,
        )
        event.listen(self._engine.sync_engine, "checkout", _reject_if_closed)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        async with await connect(self.url) as probe:
            self.behind_pooler = await is_behind_pooler(probe)
        try:
            yield self
        finally:
            await self._engine.dispose()

    def session(self, *, timeout: float = _RESPONSE_TIMEOUT) -> AbstractAsyncContextManager[Session]:
        """Open a session for single statements, each of which commits by itself."""
        return self._session(timeout, atomic=self.behind_pooler)

    def transaction(self, *, no_timeout: bool = False) -> AbstractAsyncContextManager[Session]:
        """Open a session that commits on exit. `no_timeout` lifts the time limits, for an operator's long jobs."""
        return self._session(None if no_timeout else _RESPONSE_TIMEOUT, atomic=True)

    async def is_responding(self) -> bool:
        with suppress(Unavailable):
            async with self.session(timeout=3) as session:
                await session.run_sql("SELECT")
            return True
        return False

    @asynccontextmanager
    async def _session(self, timeout: float | None, *, atomic: bool) -> AsyncIterator[Session]:
        with _translate_outages():
            async with asyncio.timeout(_POOL_TIMEOUT):
                await self._slots.acquire()
            try:
                async with self._engine.connect() as connection:
                    session = Session(connection)
                    with _disconnect_after(timeout, session.driver):
                        if atomic:
                            await connection.execution_options(isolation_level="READ COMMITTED")
                            await connection.begin()
                            if limits := self._local_limits(timeout):
                                await session.run_sql(limits)
                        try:
                            yield session
                            if session.in_transaction():
                                await session.flush()
                        except BaseException:
                            await session.abort()
                            raise
                        if atomic:
                            await connection.commit()
            finally:
                self._slots.release()

    def _local_limits(self, timeout: float | None) -> str | None:
        if timeout is None:
            return _LIFT_LOCAL_LIMITS
        if _has_short_limits.get():
            return _SET_SHORT_LIMITS
        return _SET_LOCAL_LIMITS if self.behind_pooler else None

    async def _connect(self) -> Connection:
        # With this threshold, a statement is prepared only on request. See `Session.run_sql`.
        threshold = None if self.behind_pooler else sys.maxsize
        options = connection_options(self.url)
        connection = await psycopg.AsyncConnection.connect(**options, autocommit=True, prepare_threshold=threshold)
        try:
            with _disconnect_after(_POOL_TIMEOUT, connection):
                # Poolers carry this one setting from one server connection to the next.
                await connection.execute("SET TimeZone TO 'UTC'")
                if not self.behind_pooler:
                    await connection.execute(_SET_SESSION_LIMITS)
        except BaseException:
            await connection.close()
            raise
        set_json_loads(jsontext.loads, connection)
        set_json_dumps(jsontext.dumps, connection)
        return connection


def _reject_if_closed(_: Any, entry: ConnectionPoolEntry, __: Any) -> None:
    """Make the pool replace a connection that a restart of Postgres has closed. Unlike a ping, it sends nothing."""
    assert entry.driver_connection is not None
    try:
        # The first read may take the server's last message, and the second then meets the end of the stream.
        entry.driver_connection.pgconn.consume_input()
        entry.driver_connection.pgconn.consume_input()
    except psycopg.OperationalError as error:
        raise exc.DisconnectionError from error


@contextmanager
def _disconnect_after(timeout: float | None, connection: Connection) -> Iterator[None]:
    """Shut the socket down on timeout. Cancelling the statement would wait for the database in turn."""

    def disconnect() -> None:
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    timer = timeout and asyncio.get_running_loop().call_later(timeout, disconnect)
    try:
        yield
    finally:
        if timer:
            timer.cancel()


@contextmanager
def _translate_outages() -> Iterator[None]:
    try:
        yield
    except (psycopg.Error, exc.DBAPIError, exc.TimeoutError, TimeoutError) as error:
        cause = error.orig if isinstance(error, exc.DBAPIError) else error
        if isinstance(cause, psycopg.Error) and (
            not isinstance(cause, _OUTAGES + _TIMEOUTS) or (cause.sqlstate or "").startswith(_DATA_TOO_LARGE)
        ):
            raise
        logger.warning("the database did not answer", extra={"cause": type(cause).__name__})
        if isinstance(cause, _TIMEOUTS):
            raise TimedOut("The database took too long. Narrow the request, or try again.") from error
        raise Unavailable("The database is not answering. Try again shortly.", retry_after=2) from error
