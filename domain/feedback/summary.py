"""Counts of reports by status, severity, category and time."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from domain.common.inputs import Choice
from domain.feedback.models import Category, Severity, Status

# Today and the 29 days before it.
DEFAULT_TREND_SPAN = timedelta(days=29)
MAX_TREND_POINTS = 10_000


class FeedbackSummary(BaseModel):
    """Every bucket is present, zeros too. Unresolved means new or acknowledged."""

    total: int
    by_status: dict[Status, int]
    by_severity: dict[Severity, int]
    by_category: dict[Category, int]
    unresolved_high: int
    oldest_unresolved: datetime | None


class Granularity(Choice):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"

    @property
    def span(self) -> timedelta:
        return timedelta(**{f"{self}s": 1})

    def start_of(self, moment: datetime) -> datetime:
        """Return the start of the UTC bucket. Weeks start on Monday."""
        hour = moment.replace(minute=0, second=0, microsecond=0)
        if self is Granularity.HOUR:
            return hour
        return hour.replace(hour=0) - timedelta(days=moment.weekday() if self is Granularity.WEEK else 0)


class TrendPoint(BaseModel):
    start: datetime
    count: int
