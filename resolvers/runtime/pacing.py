"""Cooperative scheduling for long computations on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from time import perf_counter
from typing import TypeVar

T = TypeVar("T")

_MIN_SLICE, _MAX_SLICE = 0.002, 0.01


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """Yield the items, and let other tasks run every few milliseconds. A thread would only contend for the GIL.

    A slice is as long as the other tasks' last turn, so that a crowd of requests cannot starve the computation.
    """
    due = perf_counter() + _MIN_SLICE
    for item in items:
        yield item
        if (paused_at := perf_counter()) > due:
            await asyncio.sleep(0)
            resumed_at = perf_counter()
            due = resumed_at + min(max(resumed_at - paused_at, _MIN_SLICE), _MAX_SLICE)
