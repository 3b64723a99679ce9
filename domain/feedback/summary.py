"""Counts of reports by status, severity, category and time."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BaseModel, Field

from domain.common.errors import InvalidInput
from domain.common.fields import Entries
from domain.common.inputs import Choice, Input
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Category, Severity, Status

# Today and the 29 days before it.
DEFAULT_TREND_SPAN = timedelta(days=29)
MAX_TREND_POINTS = 10_000


class FeedbackSummary(BaseModel):
    """Every bucket is present, zeros too. Unresolved means new or acknowledged."""

    total: int = Field(description="All the reports that match.")
    by_status: Annotated[dict[Status, int], Entries("StatusCount", "status", "How many reports have one status.")] = (
        Field(description="The total, by status.")
    )
    by_severity: Annotated[
        dict[Severity, int], Entries("SeverityCount", "severity", "How many reports have one severity.")
    ] = Field(description="The total, by severity.")
    by_category: Annotated[
        dict[Category, int], Entries("CategoryCount", "category", "How many reports have one category.")
    ] = Field(description="The total, by category.")
    unresolved_high: int = Field(description="Those of high severity that are new or acknowledged.")
    oldest_unresolved: datetime | None = Field(description="When the oldest new or acknowledged one was received.")


class Granularity(Choice):
    """The width of a trend's buckets."""

    HOUR = "hour", "An hour."
    DAY = "day", "A UTC day."
    WEEK = "week", "A UTC week, from Monday."

    @property
    def span(self) -> timedelta:
        return timedelta(**{f"{self}s": 1})

    def start_of(self, moment: datetime) -> datetime:
        """Return the start of the UTC bucket. Weeks start on Monday."""
        hour = moment.replace(minute=0, second=0, microsecond=0)
        if self is Granularity.HOUR:
            return hour
        return hour.replace(hour=0) - timedelta(days=moment.weekday() if self is Granularity.WEEK else 0)


def bucket_starts(granularity: Granularity, since: datetime | None, before: datetime | None) -> list[datetime]:
    """Return the starts of a trend's buckets. It ends now at the latest."""
    now = datetime.now(UTC)
    try:
        last = now if before is None else min(now, before - timedelta(microseconds=1))
        origin = granularity.start_of(since or last - DEFAULT_TREND_SPAN)
    except OverflowError:
        raise InvalidInput("before is too early for a trend.", "before") from None
    points = (last - origin) // granularity.span + 1
    if points > MAX_TREND_POINTS:
        raise InvalidInput(
            f"A trend has {MAX_TREND_POINTS:,} points at most. Use a later since, or longer buckets.", "since"
        )
    return [origin + granularity.span * step for step in range(points)]


class Buckets(Input):
    granularity: Granularity = Field(Granularity.DAY, description="The width of each bucket.")


class TrendQuery(Buckets, FeedbackFilter):
    pass


class TrendPoint(BaseModel):
    """One bucket of a trend."""

    start: datetime = Field(description="When the bucket starts.")
    count: int = Field(description="The reports received in it.")
