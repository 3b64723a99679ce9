"""Text similarity for `similar`: the cosine of TF-IDF vectors, with extra weight for the first line."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

from domain.issues.grouping.features import Observation
from domain.issues.grouping.vocabulary import FUNCTION_WORDS
from domain.issues.grouping.words import meanings, parts, stem

_MAX_TEXT = 2000
_MAX_HEADLINE = 300
_MAX_TERMS = 64
_HEADLINE_WEIGHT = 2
# Weights are stored as small integers.
_SCALE = 10
_WORD = re.compile(r"\d++(?:[.-]\d++)++|\w{1,80}+")

Terms = Mapping[int, int]
"""The weight of each term of a text, by the term's 31-bit hash."""


def terms_of(report: Observation) -> Terms:
    headline = report.description[:_MAX_HEADLINE].partition("\n")[0]
    body = Counter(_terms(report.description[len(headline) : _MAX_TEXT]))
    weights = dict.fromkeys(_terms(headline), _HEADLINE_WEIGHT * _SCALE)
    if report.tool_name:
        weights[_hash(report.tool_name.lower())] = _HEADLINE_WEIGHT * _SCALE
    for term, count in body.items():
        weights[term] = weights.get(term, 0) + round(_SCALE * (1 + math.log(count)))
    return dict(sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS])


def _terms(text: str) -> list[int]:
    return [term for word in _WORD.findall(text) for term in _terms_of_word(word)]


@lru_cache(maxsize=20_000)
def _terms_of_word(word: str) -> tuple[int, ...]:
    lowered = word.lower()
    if lowered in FUNCTION_WORDS:
        return ()
    if word[0].isdigit():
        return (_hash(lowered),)
    inside = parts(word)
    if len(inside) == 1:
        return (_hash((meanings(word) or (stem(lowered),))[0]),)
    inner = [stem(part) for part in inside if len(part) > 1 and not part.isdigit() and part not in FUNCTION_WORDS]
    return tuple(map(_hash, [stem(lowered), *inner]))


def _hash(term: str) -> int:
    return crc32(term.encode()) >> 1


@dataclass(frozen=True, slots=True)
class Idf:
    """Inverse document frequencies, estimated from a sample of a project's patterns."""

    sampled: int
    counts: Mapping[int, int]

    def vector(self, terms: Terms) -> dict[int, float]:
        """Return the TF-IDF vector, of unit length."""
        counts, total = self.counts, self.sampled + 1
        weights = {term: weight * math.log(total / (counts.get(term, 0) + 0.5)) for term, weight in terms.items()}
        length = math.hypot(*weights.values()) or 1.0
        return {term: weight / length for term, weight in weights.items()}

    def cosine(self, vector: Mapping[int, float], terms: Terms) -> float:
        other = self.vector(terms)
        return sum(vector[term] * other[term] for term in vector.keys() & other.keys())
