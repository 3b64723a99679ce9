"""Estimate how likely two patterns are to be one problem: a logistic score of their problem fields."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import chain
from operator import attrgetter, mul
from typing import NamedTuple

from domain.issues.grouping.features import Features

Candidates = Sequence[tuple[Hashable, Features]]
"""Earlier patterns, each with its issue."""


class Comparison(NamedTuple):
    bias: float
    summary: float
    subject: float
    same_symptom: float
    different_tools: float

    def probability(self, weights: "Comparison") -> float:
        return 1 / (1 + math.exp(-sum(map(mul, self, weights))))


# Fitted by `python -m benchmarks.grouping_fit`.
WEIGHTS = Comparison(bias=-7.2, summary=14.6, subject=4.1, same_symptom=3.9, different_tools=-2.7)


def compare_fields(new: Features, candidates: Candidates) -> list[Comparison]:
    summaries = _cosines(new, candidates, attrgetter("summary"))
    subjects = _cosines(new, candidates, attrgetter("subject"))
    return [
        Comparison(
            1, summary, subject, bool(new.symptom) and new.symptom == old.symptom, tools_differ(new.tool, old.tool)
        )
        for (_, old), summary, subject in zip(candidates, summaries, subjects, strict=True)
    ]


def compare_words(new: Features, candidates: Candidates) -> list[float]:
    """Return the similarity of all their words, which ranks candidates well but cannot decide among them."""
    return _cosines(new, candidates, lambda features: frozenset(features.stems))


def tools_differ(one: str, other: str) -> bool:
    """Return False if either name is missing, or is the other with a client's prefix, as in `shop:get_quote`."""
    short, long = sorted((one, other), key=len)
    if not short or short == long:
        return False
    prefix = long.removesuffix(short)
    return prefix == long or not (prefix.endswith((":", "/", ".", "__")) or (prefix[:4], prefix[-1]) == ("mcp_", "_"))


def _cosines(new: Features, candidates: Candidates, units_of: Callable[[Features], frozenset[int]]) -> list[float]:
    """Return TF-IDF cosines. The candidate issues are the documents, so an empty project needs no statistics.

    A term that most candidates have gets a low weight, and one that tells them apart gets a high one.
    """
    if not candidates:
        return []
    ours, theirs = units_of(new), [units_of(old) for _, old in candidates]
    documents = defaultdict[Hashable, set[int]](set)
    for (issue, _), units in zip(candidates, theirs, strict=True):
        documents[issue] |= units
    counts = Counter(chain(ours, *documents.values()))
    squares = [(1 + math.log((len(documents) + 3) / (count + 1))) ** 2 for count in range(len(documents) + 2)]

    def weight(units: Collection[int]) -> float:
        return sum(map(squares.__getitem__, map(counts.__getitem__, units)))

    own = weight(ours)
    return [weight(shared) / math.sqrt(own * weight(units)) if (shared := ours & units) else 0.0 for units in theirs]
