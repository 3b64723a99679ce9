"""What a process has one of, for taking payments."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from db.core.database import Database
from db.core.session import Session
from domain.billing.config import BillingTerms
from domain.common.errors import Unavailable
from providers.payments.stripe_api import Stripe
from providers.payments.x402_facilitator import Facilitator
from resolvers.runtime.rate_limit import RateLimiter

T = TypeVar("T")

_WAIT_FOR_TURN = 20.0
_FINISH_WITHIN = 5.0


class PaymentService:
    def __init__(self, db: Database, terms: BillingTerms) -> None:
        self.db = db
        self.terms = terms
        self.stripe = Stripe(terms.stripe) if terms.stripe else None
        self.facilitator = Facilitator(terms.x402) if terms.x402 else None
        self.keyless_limiter = RateLimiter(terms.x402.rate_limit if terms.x402 else 0)
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._calls: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def turn(self, project_id: int) -> AsyncIterator[Session]:
        """A transaction for a project's account. Its calls queue here, since at the row they would use up the pool."""
        queue = self._turns.setdefault(project_id, asyncio.Lock())
        try:
            async with asyncio.timeout(_WAIT_FOR_TURN):
                await queue.acquire()
        except TimeoutError:
            raise Unavailable(
                "Too many calls are waiting to be charged to this project. This one was not.", 2
            ) from None
        try:
            async with self.db.transaction() as session:
                yield session
        finally:
            queue.release()

    async def see_through(self, call: Coroutine[Any, Any, T]) -> T:
        """The call goes on if its caller leaves. Leaving must not get an answer computed free, or cut off settling."""

        def forget(task: asyncio.Task[T]) -> None:
            self._calls.remove(task)
            if not task.cancelled():
                task.exception()

        self._calls.add(task := asyncio.create_task(call))
        task.add_done_callback(forget)
        return await asyncio.shield(task)

    async def close(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=_FINISH_WITHIN)
        for provider in (self.stripe, self.facilitator):
            if provider:
                await provider.close()
