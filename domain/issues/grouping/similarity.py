"""Text similarity for `similar`: the cosine of TF-IDF vectors, with extra weight for the tool and the first line."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from domain.issues.grouping.features import Observation
from domain.issues.grouping.words import hash_term, split_words, stems

_MAX_TEXT = 2000
_MAX_HEADLINE = 300
_MAX_TERMS = 64
_HEADLINE_WEIGHT, _TOOL_WEIGHT = 2, 5
# Weights are stored as small integers.
_SCALE = 10
# With terms of their own, mistakes are similar only to other mistakes.
_MISTAKE_SALT = hash_term("mistake")

Terms = Mapping[int, int]
"""The weight of each term of a text, by the term's 31-bit hash."""
Vector = Mapping[int, float]


def terms_of(report: Observation) -> Terms:
    first_line = report.description[:_MAX_HEADLINE].partition("\n")[0]
    headline = [report.problem_summary, report.problem_subject, first_line]
    weights = dict.fromkeys(_terms(" ".join(filter(None, headline))[: 2 * _MAX_HEADLINE]), _HEADLINE_WEIGHT * _SCALE)
    if report.tool_name:
        weights[hash_term(f"tool {report.tool}")] = _TOOL_WEIGHT * _SCALE
    for term, count in Counter(_terms(report.description[len(first_line) : _MAX_TEXT])).items():
        weights[term] = weights.get(term, 0) + round(_SCALE * (1 + math.log(count)))
    if report.is_mistake:
        weights = {term ^ _MISTAKE_SALT: weight for term, weight in weights.items()}
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS])


def _terms(text: str) -> list[int]:
    """Return the stems of all but the shortest words, and each compound identifier whole as well."""
    terms: list[int] = []
    for word in split_words(text):
        if len(word) > 2 or not word.islower():
            inside = stems(word)
            terms += inside if len(inside) == 1 else (hash_term(word.lower()), *inside)
    return terms


@dataclass(frozen=True, slots=True)
class Idf:
    """Inverse document frequencies, estimated from a sample of a project's patterns."""

    sampled: int
    counts: Mapping[int, int]

    def vector(self, terms: Terms) -> Vector:
        """Return the TF-IDF vector, of unit length."""
        counts, total = self.counts, self.sampled + 1
        weights = {term: weight * math.log(total / (counts.get(term, 0) + 0.5)) for term, weight in terms.items()}
        length = math.hypot(*weights.values()) or 1.0
        return {term: weight / length for term, weight in weights.items()}


def cosine(one: Vector, other: Vector) -> float:
    return sum(one[term] * other[term] for term in one.keys() & other.keys())
