"""The models of the dashboard's agent pages."""

from collections.abc import Sequence
from itertools import groupby
from typing import Self

from pydantic import BaseModel, Field

from domain.common.fields import BigInt
from domain.common.inputs import Text
from domain.common.paging import PageNumber
from domain.reputation.analysis.clients import ClientAnalysis
from domain.reputation.periods import DAY, SINCE_MONDAY, Period
from domain.reputation.records import AgentProfile, AgentRating, AgentValidation
from domain.reputation.results import Answer, Result, Tenths, about
from domain.reputation.scores import Score, mean
from domain.reputation.summary import ReputationSummary

_MAX_POINTS = 156


class AgentSearch(PageNumber):
    search: Text | None = Field(None, description="An id, with or without a #, part of a name, or both.")


class ListedAgent(BaseModel):
    """An ERC-8004 agent that this server has data about."""

    chain_id: BigInt = about("Its chain.")
    agent_id: BigInt = about("Its id on that chain.")
    name: str | None = about("The name in its registration file. Untrusted text.")
    ratings: int = about("How many ratings it has.")
    last_rated: BigInt | None = about("When it was last rated, in Unix seconds.")


class ScorePoint(Result):
    """One bucket of a chart of scores."""

    start: BigInt = about("When the bucket starts, in Unix seconds.")
    mean: Tenths | None = about("Null if it has no scores.")


class ScoreChart(Result):
    """Mean scores in buckets of equal length, from the first score to the last."""

    bucket_days: int = about("The length of each bucket.")
    points: list[ScorePoint] = about("Oldest first.")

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
        starts = range(first, last + 1, days * DAY)
        return cls(bucket_days=days, points=[ScorePoint(start=start, mean=means.get(start)) for start in starts])


class AgentOverview(Answer):
    """Everything on an agent's page, as of one moment."""

    profile: AgentProfile = about("Its owner and registration.")
    summary: ReputationSummary = about("Its scores in the period, in figures.")
    positive_scores: int = about("How many of those scores are positive. The summary's ratio is rounded.")
    chart: ScoreChart = about("Its scores over time.")
    clients: ClientAnalysis = about("Who gave them.")
    ratings: list[AgentRating] = about("Its latest ratings.")
    rating_count: int = about("How many ratings it has.")
    validations: list[AgentValidation] = about("Its latest validations.")
    validation_count: int = about("How many validations it has.")
