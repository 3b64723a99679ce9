"""Distribution-free significance tests.

Scores are far from normal: many agents get only 100s and an occasional 0. A t-test would find false patterns in those,
so these bounds use the empirical distribution of the scores.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

SIGNIFICANCE = 0.05

_MAX_DISTINCT_VALUES = 1001
_SEARCH_STEPS = 30
# For a 95% interval.
_Z = 1.96


class Distribution:
    """The empirical distribution of some values, centred on their mean."""

    def __init__(self, values: Iterable[float]) -> None:
        counts = Counter(values)
        if len(counts) > _MAX_DISTINCT_VALUES:
            counts = Counter(round(value, 1) for value in counts.elements())
        total = counts.total()
        centre = sum(value * count for value, count in counts.items()) / total
        self._shares = [(value - centre, count / total) for value, count in counts.items()]

    def log_moment(self, tilt: float) -> float:
        """Evaluate the cumulant generating function."""
        peak = max(tilt * distance for distance, _ in self._shares)
        return peak + math.log(sum(share * math.exp(tilt * distance - peak) for distance, share in self._shares))


class Term(NamedTuple):
    """One term of a contrast: the mean of `size` values from a distribution, added or subtracted."""

    distribution: Distribution
    size: int
    sign: int


def p_value_bound(observed: float, contrast: Sequence[Term]) -> float:
    """Return the Chernoff bound on the one-sided p-value of the observed contrast."""

    def log_bound(log_tilt: float) -> float:
        tilt = math.copysign(math.exp(log_tilt), observed)
        return (
            sum(size * distribution.log_moment(tilt * sign / size) for distribution, size, sign in contrast)
            - tilt * observed
        )

    # The bound holds for every value of Chernoff's parameter, the tilt. A ternary search finds the tightest.
    low, high = -10.0, 14.0
    for _ in range(_SEARCH_STEPS):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (low, right) if log_bound(left) < log_bound(right) else (left, high)
    return math.exp(min(log_bound(low), 0))


def gap_p_value(gap: float, distribution: Distribution, count: int, other_count: int) -> float:
    """Bound the p-value of a difference between the means of two samples from one distribution."""
    return p_value_bound(gap, [Term(distribution, count, 1), Term(distribution, other_count, -1)])


def wilson_lower_bound(hits: float, trials: int) -> float:
    """Return the lower bound of the Wilson score interval, which stays valid for few trials."""
    share, spread = hits / trials, _Z**2 / trials
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4)
    return max((share + spread / 2 - margin) / (1 + spread), 0)
