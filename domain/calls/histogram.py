"""A latency histogram with logarithmic buckets, packed into one integer.

Bucket `n` is the integer's `n`th group of `DIGITS` decimal digits, counted from the right. Adding two such integers
adds their buckets, so Postgres merges histograms with `sum(numeric)`, which is far faster than summing arrays. It
stores no zeros at either end of a number, so only the range of buckets in use takes space.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

# A bucket can count up to a trillion calls before it overflows into the next.
DIGITS = 12
# Bucket `n` ends at MIN_DURATION_MS * GROWTH ** n. Its estimate is within 7% of every duration in it.
GROWTH = 1.15
MIN_DURATION_MS = 0.001
MAX_DURATION_MS = 10**9


def percentile(packed: str, percent: int, skipped: int = 0) -> float | None:
    """Estimate the nearest-rank percentile in milliseconds, without the `skipped` fastest calls."""
    running = list(accumulate(_counts(packed)))
    if running[-1] <= skipped:
        return None
    rank = skipped - (-(running[-1] - skipped) * percent // 100)
    return float(f"{_estimate(bisect_left(running, rank)):.3g}")


def count_slower(packed: str, duration_ms: float) -> int:
    return sum(count for bucket, count in enumerate(_counts(packed)) if count and _estimate(bucket) > duration_ms)


def _counts(packed: str) -> Iterator[int]:
    return (int(packed[max(end - DIGITS, 0) : end]) for end in range(len(packed), 0, -DIGITS))


def _estimate(bucket: int) -> float:
    return MIN_DURATION_MS * GROWTH**bucket * 2 / (1 + GROWTH) if bucket else 0
