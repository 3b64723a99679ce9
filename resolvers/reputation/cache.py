"""Answers from the cache, or computed once however many callers and processes ask together."""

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
from resolvers.reputation.request import Inquiry, open_inquiry
from resolvers.reputation.tools import Q, QueryTool, R

T = TypeVar("T")
Reserve = Callable[[], Awaitable[None]]

# A claim lapses this long after its process dies.
_LEASE = timedelta(seconds=6)
_POLL_EVERY = 0.05
# For each kind of work, so that lookups don't queue behind analyses, and both leave connections for reports.
_AT_ONCE = 2
_PRUNE_EVERY = 60.0
_PRUNE_AT_ONCE = 1000


async def _free() -> None:
    pass


class Answers:
    def __init__(self, db: Database, policy: Policy) -> None:
        self._db = db
        self._policy = policy
        self._under_way: dict[Hashable, asyncio.Task[Any]] = {}
        self._lookups, self._analyses = asyncio.Semaphore(_AT_ONCE), asyncio.Semaphore(_AT_ONCE)

    async def get(self, tool: QueryTool[Q, R], query: Q, reserve: Reserve = _free) -> R:
        """The answer has `cached_at` unless this call had it computed, and then `reserve` has agreed to that first."""
        inquiry = await open_inquiry(self._db, query, self._policy.default_chain)
        entry = cache.Entry(self._key(tool, inquiry), tool.tier, tool.name, query)
        if query.force_fresh:
            await reserve()
            same_data = (entry.key, *(agent.data_version for agent in inquiry.agents))
            fresh = await self._shared(same_data, lambda: self._compute(tool, inquiry, entry))
            return fresh.model_copy(update={"notice": "CACHE_MISS"})
        while (cached := await self._read(tool, entry)) is None:
            is_first = entry.key not in self._under_way
            try:
                computed = await self._shared(
                    entry.key, lambda: self._compute_if_unclaimed(tool, inquiry, entry, reserve)
                )
            except PaymentRequired:
                if is_first:
                    raise
                # It was another caller who could not pay, so the computing may fall to this one.
                await reserve()
                continue
            if computed and is_first:
                return computed
        return cached

    async def expire(self) -> None:
        """A background job: deletes the rows that can no longer be served."""
        while True:
            async with self._db.session() as session:
                pruned = await cache.prune(session, _PRUNE_AT_ONCE)
            await asyncio.sleep(0 if pruned == _PRUNE_AT_ONCE else _PRUNE_EVERY)

    def _key(self, tool: QueryTool[Q, R], inquiry: Inquiry[Q]) -> str:
        model = self._policy.model if tool.passage else None
        covered = [
            VERSION,
            inquiry.query.model_dump(exclude={"force_fresh", "chain_id"}),
            [agent if tool.tier.follows_data else agent.chain_id for agent in inquiry.agents],
            model and [model.provider, model.name],
        ]
        return f"t{tool.tier.number}:{tool.name}:{inquiry.query.agent_id}:{hashlib.sha256(dumps(covered)).hexdigest()}"

    async def _read(self, tool: QueryTool[Q, R], entry: cache.Entry) -> R | None:
        async with self._db.session() as session:
            stored = await cache.read(session, entry)
        return None if stored is None else tool.result.model_validate(stored)

    async def _shared(self, key: Hashable, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Joins the work under this key, or starts it. It goes on if a caller leaves, since others may be waiting."""

        def forget(task: asyncio.Task[T]) -> None:
            del self._under_way[key]
            # With every caller gone, nobody else would retrieve it.
            if not task.cancelled():
                task.exception()

        if key not in self._under_way:
            self._under_way[key] = asyncio.create_task(start())
            self._under_way[key].add_done_callback(forget)
        outcome: T = await asyncio.shield(self._under_way[key])
        return outcome

    async def _compute_if_unclaimed(
        self, tool: QueryTool[Q, R], inquiry: Inquiry[Q], entry: cache.Entry, reserve: Reserve
    ) -> R | None:
        """None, after a pause, when another process is at it."""
        async with self._db.session() as session:
            is_ours = await cache.claim(session, entry, _LEASE)
        if not is_ours:
            await asyncio.sleep(_POLL_EVERY)
            return None
        async with self._keeping_claim(entry):
            await reserve()
            return await self._compute(tool, inquiry, entry)

    @asynccontextmanager
    async def _keeping_claim(self, entry: cache.Entry) -> AsyncIterator[None]:
        async def extend(lease: timedelta) -> None:
            with suppress(Unavailable):
                async with self._db.session() as session:
                    await cache.extend_claim(session, entry, lease)

        async def renew() -> None:
            while True:
                await asyncio.sleep(_LEASE.total_seconds() / 3)
                await extend(_LEASE)

        renewal = asyncio.create_task(renew())
        try:
            yield
        except Exception:
            renewal.cancel()
            await extend(timedelta(0))
            raise
        finally:
            renewal.cancel()

    async def _compute(self, tool: QueryTool[Q, R], inquiry: Inquiry[Q], entry: cache.Entry) -> R:
        async with self._lookups if tool.tier.follows_data else self._analyses:
            answer = await tool.compute(inquiry)
        if tool.passage and self._policy.model:
            answer = await narrate(self._policy.model, tool.passage, answer)
        async with self._db.session() as session:
            await cache.write(session, entry, answer)
        return answer
