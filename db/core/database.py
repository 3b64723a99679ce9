"""Sessions and transactions on the connection pool, and their time limits."""

import asyncio
import math
import os
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Literal, Self

import psycopg
from psycopg.types.json import set_json_dumps, set_json_loads

from db.core.connections import Connection, connect, connection_options, is_behind_pooler
from db.core.faults import as_unavailable, is_missing_file
from db.core.pool import Pool
from db.core.quotas import Quota, Quotas, ReadMeter, acquire, release
from db.core.schema_version import READ_REVISION, require_current
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from domain.common import jsontext, time_limits
from domain.common.errors import DiskFull, ReadOnly, Unavailable, WrongSchema

# The event loop's clock is coarse, so a timer can fire this much early.
_TIMER_SLACK = 0.05
# An existing table may have free space in its pages, so the probe makes a new one, as large as the largest report.
_WRITE_PROBE = "CREATE TEMPORARY TABLE write_probe ON COMMIT DROP AS SELECT generate_series(1, 30000)"
_WRITE_PROBE_INTERVAL = 30.0
# It is narrowed as every read is. On Citus it asks no worker node, since one that is down fails only its own projects.
_READ_PROBE = f"SELECT FROM mcp_feedback WHERE NOT routes_to_shards() AND project_id = {PROJECT_SQL} LIMIT 1"


def _set_limits(scope: Literal["SESSION", "LOCAL"], statement: int, lock: int) -> str:
    idle = statement and time_limits.STATEMENT
    limits = {"statement_timeout": statement, "lock_timeout": lock, "idle_in_transaction_session_timeout": idle}
    return (
        "".join(f"SET {scope} {name} = '{seconds}s'; " for name, seconds in limits.items()) + f"SET {scope} jit = off"
    )


_SET_SESSION_LIMITS = _set_limits("SESSION", time_limits.STATEMENT, time_limits.LOCK)
_SET_LOCAL_LIMITS = _set_limits("LOCAL", time_limits.STATEMENT, time_limits.LOCK)
_LIFT_LOCAL_LIMITS = _set_limits("LOCAL", 0, 0)
_SET_SHORT_LIMITS = _set_limits("LOCAL", time_limits.JOB_STATEMENT, time_limits.JOB_LOCK)
# On Citus, a statement waits for a row's lock on a worker node, which gets only local limits, and only on request.
_PROPAGATE = "SET LOCAL citus.propagate_set_commands = 'local'"
_LOADS_CITUS = "SELECT current_setting('citus.version', true) IS NOT NULL"
# A restore truncates every table, which gives each a new file.
_READ_GENERATION = "SELECT pg_relation_filenode('projects')"

_has_short_limits = ContextVar("has_short_limits", default=False)
_generation = ContextVar[list[int] | None]("generation", default=None)


@contextmanager
def short_time_limits() -> Iterator[None]:
    """Shorten the time limits of the transactions in this block, so that a slow one cannot make intake fail."""
    token = _has_short_limits.set(True)
    try:
        yield
    finally:
        _has_short_limits.reset(token)


@dataclass
class _Shared:
    """The state that all views of a pool share."""

    writable_until: float = 0
    was_read_only: bool = False
    # Postgres could not read one of its own files. Connections that loaded the file earlier may still work.
    lacks_file: bool = False
    loads_citus: bool = False
    # A pooler hands each transaction to any server connection, so no setting may be left on one.
    behind_pooler: bool = False


class Database:
    def __init__(self, url: str, *, any_schema: bool = False) -> None:
        """Unless `any_schema` is set, nothing is read from or written to another version's schema."""
        self.url = url
        self._any_schema = any_schema
        self.meter: ReadMeter | None = None
        self._quotas = Quotas()
        self._held_to: Sequence[Quota] = self._quotas.general
        self._shared = _Shared()
        self._pool = Pool(self._connect)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Self]:
        """Fail at once, with the cause, if the database cannot be reached. Without this, the first use connects."""
        await (await connect(self.url)).close()
        async with aclosing(self):
            yield self

    async def aclose(self) -> None:
        await self._pool.close()

    def session(self, *, timeout: float = time_limits.RESPONSE) -> AbstractAsyncContextManager[Session]:
        """Open a session for single statements, each of which commits by itself."""
        return self._session(timeout, atomic=False)

    def transaction(self, *, no_timeout: bool = False) -> AbstractAsyncContextManager[Session]:
        """Open a session that commits on exit. `no_timeout` lifts the time limits, for an operator's long jobs."""
        return self._session(None if no_timeout else time_limits.RESPONSE, atomic=True)

    def snapshot(self) -> AbstractAsyncContextManager[Session]:
        """Open a session whose reads all see the database as it was at the first."""
        return self._session(time_limits.RESPONSE, atomic=True, isolation="REPEATABLE READ")

    @asynccontextmanager
    async def until_restore(self) -> AsyncIterator[None]:
        """Commit nothing in this block after a restore, since the block has decided what to do from other data."""
        async with self.session() as session:
            token = _generation.set(await session.fetch_values(_READ_GENERATION))
        try:
            yield
        finally:
            _generation.reset(token)

    def for_intake(self) -> Self:
        """Return a view of the same pool that may use its reserved connections."""
        return self._view(self._quotas.intake, None)

    def for_request(self, project_id: int | None) -> Self:
        """Return a view of the same pool that is held to one request's share of it, and to its project's."""
        return self._view(self._quotas.for_request(project_id), ReadMeter())

    async def check_ready(self) -> None:
        """Raise `Unavailable`, with the cause, unless reports could be read and stored."""
        async with self.for_intake().session(timeout=time_limits.PROBE) as session:
            await _check_schema(session.driver)
            await session.run_sql(_READ_PROBE, {"project": 0})
            if self._shared.lacks_file:
                async with await self._connect() as fresh:
                    await fresh.execute(_READ_PROBE, {"project": 0})
                self._shared.lacks_file = False
        if monotonic() >= self._shared.writable_until:
            await self.check_writable()

    async def check_schema(self) -> None:
        """Stop all work if the schema has changed under the open connections. Each new one checks for itself."""
        async with self.for_intake().session() as session:
            await _check_schema(session.driver)

    async def check_writable(self) -> None:
        async with self.for_intake()._session(time_limits.PROBE, atomic=True) as session:
            # Without the right to create temporary tables, the probe is skipped.
            with suppress(psycopg.errors.InsufficientPrivilege):
                await session.run_sql(_WRITE_PROBE)
        if self._shared.was_read_only:
            # A connection that was opened meanwhile may still be read-only.
            self._shared.was_read_only = False
            self._pool.retire_connections()
        self._shared.writable_until = monotonic() + _WRITE_PROBE_INTERVAL

    def _view(self, quotas: Sequence[Quota], meter: ReadMeter | None) -> Self:
        view = object.__new__(type(self))
        vars(view).update(vars(self), _held_to=quotas, meter=meter)
        return view

    @asynccontextmanager
    async def _session(
        self,
        timeout: float | None,
        *,
        atomic: bool,
        isolation: Literal["READ COMMITTED", "REPEATABLE READ"] = "READ COMMITTED",
    ) -> AsyncIterator[Session]:
        deadline = math.inf
        try:
            await acquire(self._held_to)
            try:
                if self.meter:
                    self.meter.add(0)
                checkout, reusable = await self._pool.check_out(), False
                connection, session = checkout.connection, checkout.session
                atomic |= self._shared.behind_pooler or _generation.get() is not None
                try:
                    session.meter = self.meter
                    deadline = monotonic() + (timeout or math.inf)
                    with _disconnect_after(timeout, session.driver):
                        if atomic:
                            await connection.execution_options(isolation_level=isolation)
                            await connection.begin()
                            await self._prepare_transaction(session.driver, timeout)
                        try:
                            yield session
                            if session.in_transaction():
                                await session.flush()
                            await _check_generation(session)
                        except BaseException:
                            await session.abort()
                            raise
                        if atomic:
                            await connection.commit()
                    reusable = not atomic
                finally:
                    await self._pool.check_in(checkout, reusable=reusable)
            finally:
                release(self._held_to)
        except Exception as error:
            timed_out = monotonic() >= deadline - _TIMER_SLACK
            if (fault := as_unavailable(error, timed_out=timed_out)) is None:
                raise
            if isinstance(fault, DiskFull | ReadOnly):
                self._shared.writable_until = 0
            self._shared.was_read_only |= isinstance(fault, ReadOnly)
            self._shared.lacks_file |= is_missing_file(error)
            if isinstance(fault, ReadOnly | WrongSchema) or timed_out:
                # After a failover, the open connections still lead to the old primary, which is read-only or gone.
                self._pool.retire_connections()
            raise fault from (None if fault is error else error)

    async def _prepare_transaction(self, connection: Connection, timeout: float | None) -> None:
        limits = self._local_limits(timeout)
        if self._shared.loads_citus:
            # Citus passes on the whole text of a query that has a SET, so no other statement may share it.
            await connection.execute(f"{_PROPAGATE}; {limits or _SET_LOCAL_LIMITS}")
            limits = None
        if self._shared.behind_pooler and not self._any_schema:
            # A migration cannot see an idle client of a pooler, so each transaction checks, in the same round trip.
            await _check_schema(connection, then=limits or "")
        elif limits:
            await connection.execute(limits)

    def _local_limits(self, timeout: float | None) -> str | None:
        if timeout is None:
            return _LIFT_LOCAL_LIMITS
        if _has_short_limits.get():
            return _SET_SHORT_LIMITS
        return _SET_LOCAL_LIMITS if self._shared.behind_pooler else None

    async def _connect(self) -> Connection:
        options = connection_options(self.url)
        connection = await psycopg.AsyncConnection.connect(**options, autocommit=True, prepare_threshold=None)
        try:
            with _disconnect_after(time_limits.QUEUE, connection):
                # This is safe behind a pooler, which sets the time zone again on each server connection.
                cursor = await connection.execute(f"{_LOADS_CITUS}; SET TimeZone TO 'UTC'")
                self._shared.loads_citus = await cursor.fetchone() == (True,)
                self._shared.behind_pooler = pooled = await is_behind_pooler(connection)
                if not pooled:
                    await connection.execute(_SET_SESSION_LIMITS)
                    # With this threshold, a statement is prepared only on request. See `Session.run_sql`.
                    connection.prepare_threshold = sys.maxsize
                if not self._any_schema:
                    await _check_schema(connection)
        except BaseException:
            await connection.close()
            raise
        set_json_loads(jsontext.loads, connection)
        set_json_dumps(jsontext.dumps, connection)
        return connection


async def _check_generation(session: Session) -> None:
    """Call this last in a transaction. Its locks on the tables that it has used then keep any restore waiting."""
    if (expected := _generation.get()) and await session.fetch_values(_READ_GENERATION) != expected:
        raise Unavailable("A backup has been restored meanwhile. Check the data before you try again.")


async def _check_schema(connection: Connection, then: str = "") -> None:
    row = None
    with suppress(psycopg.errors.UndefinedTable):
        row = await (await connection.execute(f"{READ_REVISION}; {then}")).fetchone()
    if row is None:
        raise WrongSchema("The database has no Backchannel tables.", 5)
    require_current(row[0])


@contextmanager
def _disconnect_after(timeout: float | None, connection: Connection) -> Iterator[None]:
    """Shut the socket down on timeout. A request to cancel the statement would hang too, if the database is silent."""

    def disconnect() -> None:
        with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    timer = timeout and asyncio.get_running_loop().call_later(timeout, disconnect)
    try:
        yield
    finally:
        if timer:
            timer.cancel()
