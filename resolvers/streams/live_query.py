"""Turn a query into a subscription. All subscribers share each read, and get at most two results a second."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from db.core.session import Session
from domain.access.keys import Scope
from resolvers.access.authentication import check_stream
from resolvers.context import Context

T = TypeVar("T")
# The arguments are a session and a project id.
Query = Callable[[Session, int], Awaitable[T]]

_MIN_INTERVAL = 0.5


class _LiveQuery(Generic[T]):
    """A watcher that holds a query's latest result. It skips the query while the cheaper `version` is unchanged."""

    latest: T
    interval = _MIN_INTERVAL

    def __init__(self, ctx: Context, query: Query[T], version: Query[object]) -> None:
        self._services, self._project_id = ctx.services, ctx.require().project_id
        self._query, self._read_version = query, version
        self._version: object = None
        self._read_at = 0.0
        self._lock = asyncio.Lock()
        self._changed = ctx.services.streams.signal()

    async def refresh(self) -> T:
        """Return a result that is no older than this call. Concurrent callers share a read."""
        called_at = time.monotonic()
        async with self._lock:
            if self._read_at <= called_at:
                async with self._services.streams.reading, self._services.db.session() as session:
                    await self._read(session)
        return self.latest

    async def _read(self, session: Session) -> None:
        started_at = time.monotonic()
        version = await self._read_version(session, self._project_id)
        if not self._read_at or version != self._version:
            result = await self._query(session, self._project_id)
            if not self._read_at or result != self.latest:
                self.latest = result
                self._changed.fire()
        self._version, self._read_at = version, started_at

    async def wait(self, ctx: Context) -> None:
        await self._changed.wait()
        check_stream(ctx)


async def watch_value(ctx: Context, key: Hashable, query: Query[T], version: Query[object]) -> AsyncGenerator[T]:
    """Yield the query's result now, then each result that differs. Subscribers with equal keys share the query."""
    streams, project_id = ctx.services.streams, ctx.require(Scope.READ).project_id
    with streams.subscribe(project_id, key, lambda: _LiveQuery(ctx, query, version)) as live:
        sent = await live.refresh()
        while True:
            yield sent
            await asyncio.sleep(_MIN_INTERVAL)
            check_stream(ctx)
            while live.latest == sent:
                await live.wait(ctx)
            sent = live.latest
