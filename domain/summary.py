"""Counts of reports: by kind, and over time."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from pydantic import BaseModel

from domain.feedback import UNRESOLVED, Category, Severity, Status
from domain.inputs import Choice

# Today and the 29 days before it.
DEFAULT_TREND_SPAN = timedelta(days=29)
MAX_TREND_POINTS = 10_000


class Tally(NamedTuple):
    status: Status
    severity: Severity
    category: Category
    reports: int


class FeedbackSummary(BaseModel):
    """Every bucket is present, zeros too. Unresolved means new or acknowledged."""

    total: int
    by_status: dict[Status, int]
    by_severity: dict[Severity, int]
    by_category: dict[Category, int]
    unresolved_high: int
    oldest_unresolved: datetime | None

    @classmethod
    def of(cls, tallies: Iterable[Tally], oldest_unresolved: datetime | None) -> Self:
        by_status, by_severity = dict.fromkeys(Status, 0), dict.fromkeys(Severity, 0)
        by_category = dict.fromkeys(Category, 0)
        unresolved_high = 0
        for status, severity, category, reports in tallies:
            by_status[status] += reports
            by_severity[severity] += reports
            by_category[category] += reports
            if severity == Severity.HIGH and status in UNRESOLVED:
                unresolved_high += reports
        return cls(
            total=sum(by_status.values()),
            by_status=by_status,
            by_severity=by_severity,
            by_category=by_category,
            unresolved_high=unresolved_high,
            oldest_unresolved=oldest_unresolved,
        )


class Granularity(Choice):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"

    @property
    def span(self) -> timedelta:
        return timedelta(**{f"{self}s": 1})

    def start_of(self, moment: datetime) -> datetime:
        """The start of the UTC bucket. Weeks start on Monday."""
        hour = moment.replace(minute=0, second=0, microsecond=0)
        if self is Granularity.HOUR:
            return hour
        return hour.replace(hour=0) - timedelta(days=moment.weekday() if self is Granularity.WEEK else 0)


class TrendPoint(BaseModel):
    start: datetime
    count: int
