"""Periods that end now. Times are Unix seconds."""

from datetime import UTC, datetime
from typing import NamedTuple

from domain.common.inputs import Choice

HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY
# 1970 began on a Thursday, three days into its week.
SINCE_MONDAY = 3 * DAY
# A block's clock may run ahead of ours, and its ratings should still show at once.
CLOCK_SKEW = 300


class Span(NamedTuple):
    """A time range that includes `start` and excludes `end`."""

    start: int
    end: int


def last_days(days: int, now: int) -> Span:
    return Span(now - days * DAY, now + CLOCK_SKEW)


class Period(Choice):
    """A stretch of time that ends now."""

    DAYS_7 = "7d", "The last 7 days."
    DAYS_30 = "30d", "The last 30 days."
    DAYS_90 = "90d", "The last 90 days."
    DAYS_365 = "365d", "The last 365 days."
    ALL = "all", "The whole history."

    def span(self, now: int) -> Span:
        return Span(0, now + CLOCK_SKEW) if self is Period.ALL else last_days(int(self[:-1]), now)

    def span_before(self, now: int) -> Span:
        """Return the span of the same length that ends where this period starts."""
        start = self.span(now).start
        return Span(start - (now - start), start)

    @property
    def phrase(self) -> str:
        return "its whole history" if self is Period.ALL else f"the last {self[:-1]} days"


def date_text(timestamp: int) -> str:
    return datetime.fromtimestamp(timestamp, UTC).date().isoformat()
