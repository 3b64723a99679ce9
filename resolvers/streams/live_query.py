"""Turn a query into a subscription, which sends at most two results a second.

A project's live queries of one kind share one poll of a cheap version, and run again only when it has changed.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Generic, TypeVar

from db.core.session import Session
from domain.access.keys import Scope
from domain.common.errors import Unavailable
from resolvers.access.authentication import check_stream
from resolvers.context import Context, Services
from resolvers.streams.watchers import Signal

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
# The arguments are a session and a project id.
Query = Callable[[Session, int], Awaitable[T]]
# The third argument has the keys of all the running queries. The result must change whenever one of theirs may have.
Version = Callable[[Session, int, Sequence[K]], Awaitable[object]]

_MIN_INTERVAL = 0.5
_NEVER_READ = object()


class _LiveQuery(Generic[T]):
    """A query's latest result, and the version that was read before it."""

    latest: T

    def __init__(self, query: Query[T], changed: Signal) -> None:
        self.query, self.changed = query, changed
        self.version = _NEVER_READ
        self.subscribers = 0
        self.lock = asyncio.Lock()


class _Poller:
    """A watcher for the live queries that share a version."""

    interval = _MIN_INTERVAL

    def __init__(self, services: Services, project_id: int, version: Version[Any]) -> None:
        self._services, self._project_id, self._read_version = services, project_id, version
        self._queries: dict[Hashable, _LiveQuery[Any]] = {}
        self._version, self._version_read_at = _NEVER_READ, 0.0
        self._lock = asyncio.Lock()

    @contextmanager
    def watching(self, key: Hashable, query: Query[T]) -> Iterator[_LiveQuery[T]]:
        if key not in self._queries:
            self._queries[key] = _LiveQuery(query, self._services.streams.signal())
        live = self._queries[key]
        live.subscribers += 1
        try:
            yield live
        finally:
            live.subscribers -= 1
            if not live.subscribers:
                del self._queries[key]

    async def refresh(self) -> None:
        """Run the outdated queries one at a time, then rest as long, so that any number use half a connection."""
        started_at = time.monotonic()
        await self.poll()
        for live in list(self._queries.values()):
            # A query that times out must not hold up the others. The next round tries it again.
            with suppress(Unavailable):
                await self.update(live)
        self.interval = max(_MIN_INTERVAL, time.monotonic() - started_at)

    async def poll(self) -> None:
        """Read a version that is no older than this call. Concurrent callers share a read."""
        called_at = time.monotonic()
        async with self._lock:
            if self._queries and self._version_read_at <= called_at:
                async with self._services.streams.reading(self._project_id), self._services.db.session() as session:
                    started_at = time.monotonic()
                    self._version = await self._read_version(session, self._project_id, list(self._queries))
                    self._version_read_at = started_at

    async def update(self, live: _LiveQuery[T]) -> None:
        async with live.lock:
            if not live.subscribers or live.version == self._version:
                return
            async with self._services.streams.reading(self._project_id), self._services.db.session() as session:
                version = self._version
                result = await live.query(session, self._project_id)
            if live.version is _NEVER_READ or result != live.latest:
                live.latest = result
                live.changed.fire()
            live.version = version


async def watch_value(ctx: Context, key: K, query: Query[T], version: Version[K]) -> AsyncGenerator[T]:
    """Yield the query's result now, then each result that differs.

    Subscribers that pass the same `version` function share its poll, and those with equal keys share the query too.
    """
    project_id = ctx.require(Scope.READ).project_id
    subscription = ctx.services.streams.subscribe(
        project_id, version, lambda: _Poller(ctx.services, project_id, version)
    )
    with subscription as poller, poller.watching(key, query) as live:
        await poller.poll()
        await poller.update(live)
        while True:
            yield (sent := live.latest)
            await asyncio.sleep(_MIN_INTERVAL)
            check_stream(ctx)
            while live.latest == sent:
                await live.changed.wait()
                check_stream(ctx)
