"""The answer cache. Concurrent identical calls share one computation, within a process and across processes."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, TypeVar

from db.core.database import Database
from db.reputation import cache
from domain.common.errors import PaymentRequired, Unavailable
from domain.common.jsontext import dumps
from domain.common.policy import VERSION, Policy
from resolvers.reputation.narration import narrate
from resolvers.reputation.request import Q, R, ToolRequest, resolve_request
from resolvers.reputation.tools import QueryTool
from resolvers.runtime.jobs import keep_lease

T = TypeVar("T")
Reserve = Callable[[], Awaitable[None]]

# A lease expires this long after its process dies.
_LEASE = timedelta(seconds=6)
_POLL_SECONDS = 0.05
# Lookups and analyses are limited separately, so neither queues behind the other or starves feedback of connections.
_MAX_CONCURRENT = 2
_PRUNE_BATCH = 1000


async def _reserve_nothing() -> None:
    pass


class AnswerCache:
    def __init__(self, db: Database, policy: Policy) -> None:
        self._db = db
        self._policy = policy
        self._in_flight: dict[Hashable, asyncio.Task[Any]] = {}
        self._lookups, self._analyses = asyncio.Semaphore(_MAX_CONCURRENT), asyncio.Semaphore(_MAX_CONCURRENT)

    async def get(self, tool: QueryTool[Q, R], query: Q, reserve: Reserve = _reserve_nothing) -> R:
        """Return a cached answer, which has `cached_at` set, or await `reserve` and compute a new one."""
        request = await resolve_request(self._db, query, self._policy.default_chain)
        entry = cache.Entry(self._key(tool, request), tool.tier, tool.name, query)
        if query.force_fresh:
            await reserve()
            same_data = (entry.key, *(agent.data_version for agent in request.agents))
            fresh = await self._single_flight(same_data, lambda: self._compute(tool, request, entry))
            return fresh.model_copy(update={"notice": "CACHE_MISS"})
        while (cached := await self._read(tool, entry)) is None:
            is_first = entry.key not in self._in_flight
            try:
                computed = await self._single_flight(
                    entry.key, lambda: self._compute_under_lease(tool, request, entry, reserve)
                )
            except PaymentRequired:
                if is_first:
                    raise
                # The caller who started the computation could not pay, so this one may have to start it.
                await reserve()
                continue
            if computed and is_first:
                return computed
        return cached

    async def expire(self) -> bool:
        """Delete a batch of expired rows, and return whether more may be waiting."""
        async with self._db.session() as session:
            return await cache.prune(session, _PRUNE_BATCH) == _PRUNE_BATCH

    def _key(self, tool: QueryTool[Q, R], request: ToolRequest[Q]) -> str:
        model = self._policy.model if tool.prose_field else None
        covered = [
            VERSION,
            request.query.model_dump(exclude={"force_fresh", "chain_id"}),
            [(agent.chain_id, agent.history_version, agent.flag_tags) for agent in request.agents],
            [agent.data_version for agent in request.agents if tool.tier.invalidated_by_ratings],
            model and [model.provider, model.name],
        ]
        return f"t{tool.tier.number}:{tool.name}:{request.query.agent_id}:{hashlib.sha256(dumps(covered)).hexdigest()}"

    async def _read(self, tool: QueryTool[Q, R], entry: cache.Entry) -> R | None:
        async with self._db.session() as session:
            stored = await cache.read(session, entry)
        return None if stored is None else tool.result.model_validate(stored)

    async def _single_flight(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Await the task for this key, starting it if needed. It outlives a cancelled caller, as others may wait."""

        def forget(task: asyncio.Task[T]) -> None:
            del self._in_flight[key]
            # Retrieve the exception, or asyncio would log it when every caller has been cancelled.
            if not task.cancelled():
                task.exception()

        if key not in self._in_flight:
            self._in_flight[key] = asyncio.create_task(start())
            self._in_flight[key].add_done_callback(forget)
        outcome: T = await asyncio.shield(self._in_flight[key])
        return outcome

    async def _compute_under_lease(
        self, tool: QueryTool[Q, R], request: ToolRequest[Q], entry: cache.Entry, reserve: Reserve
    ) -> R | None:
        """Return None after a short pause if another process holds the lease."""
        async with self._db.session() as session:
            acquired = await cache.acquire_lease(session, entry, _LEASE)
        if not acquired:
            await asyncio.sleep(_POLL_SECONDS)
            return None
        async with self._holding_lease(entry):
            await reserve()
            return await self._compute(tool, request, entry)

    @asynccontextmanager
    async def _holding_lease(self, entry: cache.Entry) -> AsyncIterator[None]:
        renewal = asyncio.create_task(keep_lease(self._db, _LEASE, lambda each: cache.renew_lease(each, entry, _LEASE)))
        try:
            yield
        except Exception:
            renewal.cancel()
            with suppress(Unavailable):
                async with self._db.session() as session:
                    await cache.renew_lease(session, entry, timedelta(0))
            raise
        finally:
            renewal.cancel()

    async def _compute(self, tool: QueryTool[Q, R], request: ToolRequest[Q], entry: cache.Entry) -> R:
        async with self._lookups if tool.tier.invalidated_by_ratings else self._analyses:
            answer = await tool.compute(request)
        if tool.prose_field and self._policy.model:
            answer = await narrate(self._policy.model, tool.prose_field, answer)
        async with self._db.session() as session:
            await cache.write(session, entry, answer)
        return answer
