"""The payment clients and locks that all calls in a process share."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from db.core.database import Database
from db.core.session import Session
from domain.billing.config import BillingConfig
from domain.common import time_limits
from domain.common.errors import Unavailable
from providers.payments.stripe_api import Stripe
from providers.payments.x402_facilitator import Facilitator
from resolvers.runtime.rate_limit import RateLimiter

T = TypeVar("T")


class PaymentService:
    def __init__(self, db: Database, config: BillingConfig) -> None:
        self.db = db
        self.config = config
        self.stripe = Stripe(config.stripe) if config.stripe else None
        self.facilitator = Facilitator(config.x402) if config.x402 else None
        self.keyless_limiter = RateLimiter(config.x402.rate_limit if config.x402 else 0)
        self._account_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._calls: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def account_transaction(self, project_id: int) -> AsyncIterator[Session]:
        """Open one transaction at a time per project, so that waiting for its row lock cannot exhaust the pool."""
        lock = self._account_locks.setdefault(project_id, asyncio.Lock())
        try:
            async with asyncio.timeout(time_limits.RESPONSE):
                await lock.acquire()
        except TimeoutError:
            message = "Too many calls are waiting to be charged to this project. This one was not."
            raise Unavailable(message, 2) from None
        try:
            async with self.db.transaction() as session:
                yield session
        finally:
            lock.release()

    async def run_shielded(self, call: Coroutine[Any, Any, T]) -> T:
        """Run the call to completion, so that a disconnect neither skips the charge nor interrupts settlement."""

        def on_done(task: asyncio.Task[T]) -> None:
            self._calls.remove(task)
            if not task.cancelled():
                task.exception()

        self._calls.add(task := asyncio.create_task(call))
        task.add_done_callback(on_done)
        return await asyncio.shield(task)

    async def close(self) -> None:
        if self._calls:
            await asyncio.wait(self._calls, timeout=time_limits.SHUTDOWN)
        for provider in (self.stripe, self.facilitator):
            if provider:
                await provider.close()
