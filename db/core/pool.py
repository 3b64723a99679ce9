"""SQLAlchemy's connection pool, with the checks that a connection must pass before it is used again."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

import psycopg
from sqlalchemy import event, exc
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from db.core.connections import Connection
from db.core.quotas import POOL_SIZE
from db.core.session import Session
from domain.common import jsontext, time_limits


class Checkout(NamedTuple):
    connection: AsyncConnection
    session: Session
    generation: int
    release: Callable[[], Awaitable[None]]


class Pool:
    """Keeps idle sessions checked out of SQLAlchemy's pool, if they have run only hand-written SQL and hold no state.

    A checkout and a new session cost more CPU time than a statement. See "Reusing sessions" in docs/performance.md.
    """

    def __init__(self, connect: Callable[[], Awaitable[Connection]]) -> None:
        self._generation = 0
        self._idle: list[Checkout] = []
        self._engine = create_async_engine(
            "postgresql+psycopg://",
            async_creator=connect,
            isolation_level="AUTOCOMMIT",
            skip_autocommit_rollback=True,
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_timeout=time_limits.QUEUE,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=jsontext.dumps,
            use_native_hstore=False,
        )
        event.listen(self._engine.sync_engine, "checkout", self._reject_if_unusable)

    async def check_out(self) -> Checkout:
        while self._idle:
            idle = self._idle.pop()
            if self._is_usable(idle.session.driver, idle.generation):
                return idle
            await idle.connection.invalidate()
            await idle.release()
        generation, stack = self._generation, AsyncExitStack()
        connection = await stack.enter_async_context(self._engine.connect())
        return Checkout(connection, Session(connection), generation, stack.aclose)

    async def check_in(self, checkout: Checkout, *, reusable: bool) -> None:
        if reusable and checkout.session.is_stateless:
            self._idle.append(checkout)
        else:
            await checkout.release()

    def retire_connections(self) -> None:
        """Replace each connection that is open now, before its next use."""
        self._generation += 1

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().release()
        await self._engine.dispose()

    def _reject_if_unusable(self, _: Any, entry: ConnectionPoolEntry, __: Any) -> None:
        assert entry.driver_connection is not None
        if not self._is_usable(entry.driver_connection, entry.info.setdefault("generation", self._generation)):
            raise exc.DisconnectionError

    def _is_usable(self, connection: Connection, generation: int) -> bool:
        """Find out whether a restart of Postgres has closed the connection. Unlike a ping, this sends nothing."""
        try:
            # The first read may take the server's last message, and the second then meets the end of the stream.
            connection.pgconn.consume_input()
            connection.pgconn.consume_input()
        except psycopg.OperationalError:
            return False
        return generation == self._generation
