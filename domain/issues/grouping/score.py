"""Estimate how likely two patterns are to be one problem: a logistic score of their problem fields and their text."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter, mul
from typing import NamedTuple

from domain.issues.grouping.features import Features

Candidates = Sequence[tuple[Hashable, Features]]
"""Earlier patterns, each with its issue."""

# Plain TF-IDF squares the IDF. The cube makes up for the few documents, among which the IDF varies little.
_IDF_POWER = 3


class Comparison(NamedTuple):
    """The inputs of the score for one pair of patterns, or the weight of each input."""

    bias: float
    summary: float
    subject: float
    same_symptom: float
    text: float
    same_category: float
    different_tools: float

    def log_odds(self, weights: "Comparison") -> float:
        return float(sum(map(mul, self, weights)))


class Weights(NamedTuple):
    both_summarised: Comparison
    """For two patterns that both have a problem summary."""
    otherwise: Comparison


# Fitted by `python -m benchmarks.grouping_fit`.
WEIGHTS = Weights(
    both_summarised=Comparison(
        bias=-6.7, summary=12.5, subject=2.7, text=15.4, same_symptom=3.5, same_category=-0.1, different_tools=-1.9
    ),
    otherwise=Comparison(
        bias=-1.8, summary=0.0, subject=0.0, text=16.8, same_symptom=0.0, same_category=0.6, different_tools=-3.7
    ),
)


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def both_summarised(new: Features, old: Features) -> bool:
    return bool(new.summary and old.summary)


def compare(new: Features, candidates: Candidates) -> list[Comparison]:
    cosines = (_cosines(new, candidates, attrgetter(name)) for name in ("summary", "subject", "text"))
    comparisons = []
    for (_, old), summary, subject, text in zip(candidates, *cosines, strict=True):
        same_symptom = bool(new.symptom) and new.symptom == old.symptom
        if not both_summarised(new, old):
            subject, same_symptom = 0, False
        same_category, different_tools = new.category == old.category, tools_differ(new.tool, old.tool)
        comparisons.append(Comparison(1, summary, subject, same_symptom, text, same_category, different_tools))
    return comparisons


def tools_differ(one: str, other: str) -> bool:
    """Return False if either name is missing, or is the other with a client's prefix, as in `shop:get_quote`."""
    if one == other or not (one and other):
        return False
    short, long = sorted((one, other), key=len)
    prefix = long.removesuffix(short)
    return prefix == long or not (prefix.endswith((":", "/", ".", "__")) or (prefix[:4], prefix[-1]) == ("mcp_", "_"))


@cache
def _term_weights(documents: int) -> list[float]:
    """Return a term's weight for each number of documents that can have it, the new report included."""
    return [(1 + math.log((documents + 3) / (count + 1))) ** _IDF_POWER for count in range(documents + 2)]


def _cosines(new: Features, candidates: Candidates, units_of: Callable[[Features], frozenset[int]]) -> list[float]:
    """Return TF-IDF cosines. The candidate issues are the documents, so an empty project needs no statistics.

    A term that most candidates have gets a low weight, and one that tells them apart gets a high one.
    """
    if not (ours := units_of(new)):
        return [0.0] * len(candidates)
    theirs = [units_of(old) for _, old in candidates]
    documents: dict[Hashable, frozenset[int]] = {}
    for (issue, _), units in zip(candidates, theirs, strict=True):
        documents[issue] = documents[issue] | units if issue in documents else units
    counts, by_count = Counter(chain(ours, *documents.values())), _term_weights(len(documents))

    def weight(units: Collection[int]) -> float:
        return sum(map(by_count.__getitem__, map(counts.__getitem__, units)))

    own = weight(ours)
    return [weight(shared) / math.sqrt(own * weight(units)) if (shared := ours & units) else 0.0 for units in theirs]
