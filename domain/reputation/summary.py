"""Tier 1: summary statistics and trends of an agent's scores."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field

from domain.common.fields import BigInt, Entries
from domain.common.inputs import Choice
from domain.feedback.summary import Granularity
from domain.reputation.arguments import TrendMetric
from domain.reputation.results import PeriodAnswer, Ratio, Result, Tenths, about

# Each band reaches up to, and includes, its bound.
SCORE_BANDS = {"0-20": 20, "21-40": 40, "41-60": 60, "61-80": 80, "81-100": 100}
MAX_TAGS = 1000
_STABLE_WITHIN_PERCENT = 1


class ReputationMetrics(Result):
    """Figures over the scores of a period. Averages are null when there are none."""

    average_score: Tenths | None = about("The mean.")
    median_score: Tenths | None = about("The median.")
    robust_score: Tenths | None = about("The median of each client's mean, so that one client's flood counts once.")
    min_score: float | None = about("The lowest.")
    max_score: float | None = about("The highest.")
    total_feedbacks: int = about("How many scores there are.")
    unique_clients: int = about("How many clients gave them.")
    positive_ratio: Ratio | None = about("The share of 50 or more.")
    score_distribution: Annotated[dict[str, int], Entries("ScoreBand", "range", "A range of scores.")] = about(
        "Scores in each band of 20 points."
    )


class ExcludedRatings(Result):
    """Ratings of the period that are not scores, each under the first reason that applies."""

    revoked: int = about("Taken back by their client.")
    measure: int = about("Tagged as a quantity in some unit, such as responseTime.")
    flag: int = about("Under a tag that clients use with 0 or 1 only.")
    out_of_range: int = about("Below 0 or above 100.")


class ReputationSummary(PeriodAnswer):
    """An agent's scores in figures."""

    metrics: ReputationMetrics = about("The figures.")
    tags: Annotated[dict[str, int], Entries("TagCount", "tag", "A tag that scores carry.")] = about(
        f"Scores that carry each tag, for the {MAX_TAGS} most used."
    )
    excluded: ExcludedRatings = about("What was left out, and why.")


class TrendDirection(Choice):
    """How a trend's last point compares with its first."""

    UP = "up", "Over 1% higher."
    DOWN = "down", "Over 1% lower."
    STABLE = "stable", "Within 1%."


class ReputationPoint(Result):
    """One bucket that has scores."""

    timestamp: BigInt = about("The bucket's start, in Unix seconds.")
    value: int | Tenths = about("The metric in that bucket.")


class TrendOutline(Result):
    """How the metric moved."""

    direction: TrendDirection = about("From the first point to the last; stable within 1%.")
    change_percent: Tenths | None = about("From the first point to the last; null with no points, or up from zero.")
    moving_average_7d: Tenths | None = Field(
        alias="movingAverage7d", description="Over the last 7 days: the mean score, or a count per day."
    )

    @classmethod
    def of(cls, values: Sequence[float], last_week: float | None) -> Self:
        first, last = (values[0], values[-1]) if values else (0, 0)
        if abs(last - first) * 100 <= first * _STABLE_WITHIN_PERCENT:
            direction = TrendDirection.STABLE
        else:
            direction = TrendDirection.UP if last > first else TrendDirection.DOWN
        change = (last - first) / first * 100 if first else 0.0 if values and not last else None
        return cls(direction=direction, change_percent=change, moving_average_7d=last_week)


class ReputationTrend(PeriodAnswer):
    """A metric over time."""

    granularity: Granularity = about("The size of the buckets, which are UTC. Weeks start on Monday.")
    metric: TrendMetric = about("What each point measures.")
    data_points: list[ReputationPoint] = about("Oldest first.")
    trend: TrendOutline = about("How the metric moved.")
    excluded: ExcludedRatings = about("What was left out, and why.")
