"""Cooperative scheduling for long computations on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

_TIME_SLICE = 0.002


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Yield the items, and let other tasks run every few milliseconds. A thread would only contend for the GIL."""
    due = perf_counter() + _TIME_SLICE
    for item in items:
        yield item
        if perf_counter() > due:
            await asyncio.sleep(0)
            due = perf_counter() + _TIME_SLICE
