"""The search syntax: words, `"a phrase"`, `or`, `-word`, `prefix*` and `match:broad`."""

import re
from typing import NamedTuple

from domain.feedback.search.words import in_label, readings

BROAD = "match:broad"

# A shorter prefix would match a large part of the index.
_MIN_IMPLIED_PREFIX = 3
_TERM = re.compile(r'(-?)(?:"([^"]*)"?(\*?)|([^\s"]+))')


class Term(NamedTuple):
    """A word or a phrase. It can be tokenized in several ways, its `readings`, and matches if any of them does."""

    readings: list[list[str]]
    is_prefix: bool
    negated: bool

    def broadened(self, *, is_quoted: bool) -> "Term":
        """Also match in the report's labels, such as its tool's name, and, for a plain word, as a prefix."""
        is_implied = not (is_quoted or self.negated) and sum(map(len, self.readings[0])) >= _MIN_IMPLIED_PREFIX
        return Term([*self.readings, *map(in_label, self.readings)], self.is_prefix or is_implied, self.negated)

    @property
    def is_phrase(self) -> bool:
        return any(len(words) > 1 for words in self.readings)

    @property
    def substrings(self) -> list[str]:
        """Each reading as it stands in a search entry."""
        return [f" {' '.join(words)}{'' if self.is_prefix else ' '}" for words in self.readings]


class SearchQuery(NamedTuple):
    """Matches if all the terms of any one alternative do."""

    alternatives: list[list[Term]]

    @classmethod
    def parse(cls, search: str) -> "SearchQuery":
        tokens = _TERM.findall(search)
        is_broad = (qualifier := ("", "", "", BROAD)) in tokens
        terms = []
        for minus, phrase, star, word in (token for token in tokens if token != qualifier):
            if (found := readings(phrase or word))[0]:
                term = Term(found, (phrase + star + word).endswith("*"), bool(minus))
                is_or = word.lower() == "or" and not minus
                terms.append((is_or, term.broadened(is_quoted=not word) if is_broad else term))
        alternatives: list[list[Term]] = [[]]
        for number, (is_or, term) in enumerate(terms, 1):
            # With nothing on one side of it, `or` is a word.
            if is_or and alternatives[-1] and number < len(terms):
                alternatives.append([])
            else:
                alternatives[-1].append(term)
        return cls(alternatives if terms else [])

    @property
    def has_phrase(self) -> bool:
        return any(term.is_phrase for terms in self.alternatives for term in terms)

    @property
    def tsquery(self) -> str:
        """A query without positions. It is exact unless there is a phrase, for which it only finds candidates."""
        return " | ".join(" & ".join(map(_tsquery, terms)) for terms in self.alternatives)

    def matches(self, entry: str) -> bool:
        return any(
            all(any(text in entry for text in term.substrings) != term.negated for term in terms)
            for terms in self.alternatives
        )


def _tsquery(term: Term) -> str:
    if term.negated and term.is_phrase:
        # A report may have all the phrase's words in another order, so the index cannot exclude it. No entry has the
        # term `-`, so this is always true.
        return "!'-'"
    suffix = ":*" if term.is_prefix else ""
    either = " | ".join(" & ".join(f"'{word}'" for word in words) + suffix for words in term.readings)
    return f"{'!' if term.negated else ''}({either})"
