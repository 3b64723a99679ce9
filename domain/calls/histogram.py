"""A latency histogram with logarithmic buckets, packed into one integer.

Bucket `n` is the integer's `n`th group of `DIGITS` decimal digits, counted from the right. Adding two such integers
adds their buckets, so Postgres merges histograms with `sum(numeric)`, which is far faster than summing arrays. It
stores no zeros at either end of a number, so only the range of buckets in use takes space.
"""

from bisect import bisect_left
from itertools import accumulate

# A bucket can count up to a trillion calls before it overflows into the next.
DIGITS = 12
# Bucket `n` ends at MIN_DURATION_MS * GROWTH ** n. Its estimate is within 7% of every duration in it.
GROWTH = 1.15
MIN_DURATION_MS = 0.001
MAX_DURATION_MS = 10**9


def percentile(packed: str, percent: int) -> float | None:
    """Estimate the nearest-rank percentile in milliseconds, from the integer's decimal digits."""
    running = list(accumulate(int(packed[max(end - DIGITS, 0) : end]) for end in range(len(packed), 0, -DIGITS)))
    if not running[-1]:
        return None
    bucket = bisect_left(running, -(-running[-1] * percent // 100))
    estimate = MIN_DURATION_MS * GROWTH**bucket * 2 / (1 + GROWTH) if bucket else 0
    return float(f"{estimate:.3g}")
