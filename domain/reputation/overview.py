"""The models of the dashboard's agent pages."""

from collections.abc import Sequence
from itertools import groupby
from typing import Self

from pydantic import BaseModel

from domain.common.inputs import Text
from domain.common.paging import PageNumber
from domain.reputation.analysis.clients import ClientAnalysis
from domain.reputation.periods import DAY, SINCE_MONDAY, Period
from domain.reputation.records import AgentProfile, AgentRating, AgentValidation
from domain.reputation.results import Answer, Result, Tenths
from domain.reputation.scores import Score, mean
from domain.reputation.summary import ReputationSummary

_MAX_POINTS = 156


class AgentSearch(PageNumber):
    # An id, with or without a #, or part of a name.
    search: Text | None = None


class ListedAgent(BaseModel):
    chain_id: int
    agent_id: int
    name: str | None
    ratings: int
    last_rated: int | None


class ScoreChart(Result):
    """Mean scores in buckets of equal length, from the first score to the last."""

    bucket_days: int
    # Each bucket's start and mean, which is None if it has no scores.
    points: list[tuple[int, Tenths | None]]

    @classmethod
    def of(cls, scores: Sequence[Score], period: Period) -> Self:
        """`scores` are oldest first. A long history gets longer buckets, so that all of it is charted."""
        days = 7 if period in (Period.DAYS_365, Period.ALL) else 1
        if not scores:
            return cls(bucket_days=days, points=[])
        first, last = scores[0].timestamp, scores[-1].timestamp
        first -= (first + SINCE_MONDAY) % (days * DAY)
        days *= (last - first) // (days * DAY * _MAX_POINTS) + 1
        buckets = groupby(scores, lambda score: score.timestamp - (score.timestamp - first) % (days * DAY))
        means = {start: mean(list(given)) for start, given in buckets}
        return cls(bucket_days=days, points=[(start, means.get(start)) for start in range(first, last + 1, days * DAY)])


class AgentOverview(Answer):
    """Everything on an agent's page, as of one moment."""

    profile: AgentProfile
    summary: ReputationSummary
    # The summary's ratio has too few digits to tell nearly all from all.
    positive_scores: int
    chart: ScoreChart
    clients: ClientAnalysis
    ratings: list[AgentRating]
    rating_count: int
    validations: list[AgentValidation]
    validation_count: int
