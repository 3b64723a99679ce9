"""Could chance alone have done it?

Scores are far from normal: many agents get nothing but 100s and the odd 0. A t-test would find patterns in those, so
these bounds assume no shape, and use the distribution of the scores at hand.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

SIGNIFICANCE = 0.05

_MOST_DISTINCT_VALUES = 1001
_SEARCH_STEPS = 30
# For a 95% interval.
_Z = 1.96


class Pool:
    """The values from which chance draws."""

    def __init__(self, values: Iterable[float]) -> None:
        counts = Counter(values)
        if len(counts) > _MOST_DISTINCT_VALUES:
            counts = Counter(round(value, 1) for value in counts.elements())
        total = counts.total()
        centre = sum(value * count for value, count in counts.items()) / total
        self._shares = [(value - centre, count / total) for value, count in counts.items()]

    def log_moment(self, tilt: float) -> float:
        """The cumulant generating function of one draw's distance from the mean."""
        peak = max(tilt * distance for distance, _ in self._shares)
        return peak + math.log(sum(share * math.exp(tilt * distance - peak) for distance, share in self._shares))


class Draw(NamedTuple):
    """The mean of `size` values from a pool, added to a contrast or taken from it."""

    pool: Pool
    size: int
    sign: int


def chance_of(observed: float, contrast: Sequence[Draw]) -> float:
    """An upper bound (Chernoff's) on the chance that the contrast lies this far from zero, on the same side."""

    def log_bound(log_tilt: float) -> float:
        tilt = math.copysign(math.exp(log_tilt), observed)
        return sum(size * pool.log_moment(tilt * sign / size) for pool, size, sign in contrast) - tilt * observed

    # Every tilt gives a bound, and there is one minimum, which a ternary search finds.
    low, high = -10.0, 14.0
    for _ in range(_SEARCH_STEPS):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if log_bound(left) < log_bound(right) else (left, high)
    return math.exp(min(log_bound(low), 0))


def chance_of_gap(gap: float, pool: Pool, count: int, other_count: int) -> float:
    """The same for the mean of one group less that of another, both from one pool."""
    return chance_of(gap, [Draw(pool, count, 1), Draw(pool, other_count, -1)])


def least_share(hits: float, trials: int) -> float:
    """The lower end of Wilson's interval: a share that the evidence supports, however few the trials."""
    share, spread = hits / trials, _Z**2 / trials
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return max((share + spread / 2 - margin) / (1 + spread), 0)
