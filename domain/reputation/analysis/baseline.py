"""Tier 2: compares an agent with the others that are rated under a tag."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from domain.reputation.arguments import BaselineQuery
from domain.reputation.results import PeriodAnswer, Result, Tenths, about
from domain.reputation.scores import Agent
from domain.reputation.summary import ExcludedRatings

# Means that differ only by the order of floating-point additions are ties.
_TIE_DIGITS = 9


class AgentStats(NamedTuple):
    """Statistics of one agent's scores under a tag."""

    average_score: float
    positive_ratio: float
    first_score: float | None
    repeat_share: float
    scores: int


_ASPECTS = ("Average score", "Share of positive scores", "First-interaction score", "Client retention", "Rating volume")


class BaselineComparison(Result):
    """Figures over the mean score of each agent in the category."""

    agent_score: Tenths = about("This agent's mean.")
    category_median: Tenths = about("The median agent's mean.")
    category_p25: Tenths = about("The 25th percentile, interpolated linearly.")
    category_p75: Tenths = about("The 75th percentile.")
    category_p90: Tenths = about("The 90th percentile.")
    percentile: Tenths = about("The percentage of agents below this one.")
    rank: int = about("1, plus the agents above this one.")
    total_in_category: int = about("How many agents, this one included.")


class CategoryBaseline(PeriodAnswer):
    """An agent against the others on its chain that have scores with a tag."""

    category: str = about("The tag.")
    comparison: BaselineComparison = about("Where the agent's mean score stands.")
    strengths: list[str] = about("Aspects in which it is above the median and in the top quarter.")
    improvements: list[str] = about("Aspects in which it is below the median.")
    excluded: ExcludedRatings = about("Which of the agent's ratings with the tag were left out, and why.")


def quantile(ordered: Sequence[float], share: float) -> float:
    position = (len(ordered) - 1) * share
    below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
    return below + (above - below) * (position % 1)


def _aspects(own: AgentStats, standings: Sequence[AgentStats]) -> Iterator[tuple[str, float, list[float]]]:
    """Yield the name, the agent's value and all agents' sorted values for each statistic that the agent has."""
    for name, figure, figures in zip(_ASPECTS, own, zip(*standings, strict=True), strict=True):
        if figure is not None:
            ordered = sorted(round(other, _TIE_DIGITS) for other in figures if other is not None)
            yield name, round(figure, _TIE_DIGITS), ordered


def compare(
    agent: Agent, query: BaselineQuery, standings: Mapping[int, AgentStats], excluded: ExcludedRatings
) -> CategoryBaseline:
    aspects = list(_aspects(standings[agent.agent_id], list(standings.values())))
    strengths, improvements = [], []
    for name, figure, ordered in aspects:
        if figure < quantile(ordered, 0.5):
            improvements.append(f"{name} (below median)")
        elif figure > quantile(ordered, 0.5) and figure >= quantile(ordered, 0.75):
            level_or_above = sum(other >= figure for other in ordered)
            strengths.append(f"{name} (top {math.ceil(100 * level_or_above / len(ordered))}%)")
    _, own, means = aspects[0]
    return CategoryBaseline(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=query.period,
        category=query.category,
        comparison=BaselineComparison(
            agent_score=own,
            category_median=quantile(means, 0.5),
            category_p25=quantile(means, 0.25),
            category_p75=quantile(means, 0.75),
            category_p90=quantile(means, 0.9),
            percentile=100 * sum(other < own for other in means) / len(means),
            rank=1 + sum(other > own for other in means),
            total_in_category=len(means),
        ),
        strengths=strengths,
        improvements=improvements,
        excluded=excluded,
    )
