import math
import time
from collections import OrderedDict
from collections.abc import Hashable

from domain.common.errors import RateLimited

_MAX_BUCKETS = 50_000


class RateLimiter:
    """A per-process token bucket for each caller. A limit of 0 disables it."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def consume(self, caller: Hashable, own_limit: int | None = None) -> None:
        if not (per_minute := own_limit or self._per_minute):
            return
        now, per_second = time.monotonic(), per_minute / 60
        tokens, since = self._buckets.pop(caller, (per_minute, now))
        tokens = min(per_minute, tokens + (now - since) * per_second)
        self._buckets[caller] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > _MAX_BUCKETS:
            self._buckets.popitem(last=False)
        if tokens < 1:
            wait = math.ceil((1 - tokens) / per_second)
            raise RateLimited(f"The limit is {per_minute} requests a minute. Try again in {wait} s.", wait)
