"""A report's search entry: its terms in order, each between spaces, so that a phrase is a substring.

A tsvector's positions would not do for phrases. They end at 16,383, and a word keeps only its first 256.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

from domain.feedback.search.context import context_terms
from domain.feedback.search.words import in_label, readings

# A tsvector holds 1 MiB. Only a text of ligatures, which folding expands, can lose words to this.
_MAX_BYTES = 1_000_000
# The client of a report that names none. Indexing it would make a search for this common word find them all.
_NO_CLIENT = "unknown"


def search_entry(
    description: str,
    summary: str | None = None,
    context: Mapping[str, Any] | None = None,
    tool_name: str | None = None,
    labels: str = "",
) -> str:
    """`labels` is what `label_lines` gives for the report."""
    lines = [context_terms(context)] if context else []
    for text in filter(None, (summary, description)):
        whole, *cut = readings(text)
        lines.append(whole)
        for parts in cut:
            lines += [parts, _joined_parts(whole, parts)]
    return (_label_lines(tool_name) + labels + _joined(lines)).encode()[:_MAX_BYTES].decode(errors="ignore")


def label_lines(ticker: str | None, portfolio_name: str | None, client_type: str, release: str | None) -> str:
    """Return the part of an entry for the values that a list shows beside a report, other than its tool."""
    client = None if client_type == _NO_CLIENT else client_type
    return "".join(map(_label_lines, (ticker, portfolio_name, client, release)))


@lru_cache(maxsize=4096)
def _label_lines(label: str | None) -> str:
    return _joined(map(in_label, readings(label))) if label else ""


def _joined(lines: Iterable[list[str]]) -> str:
    # Two spaces end a line, so that no phrase runs on into the next.
    return "".join(f" {' '.join(line)} " for line in lines if line)


def _joined_parts(whole: list[str], parts: list[str]) -> list[str]:
    """Join adjacent parts of a name, so that `timeouterror` finds `ReadTimeoutError` as `TimeoutError` does."""
    joined: dict[str, None] = {}
    remaining = iter(parts)
    for word in whole:
        name = [next(remaining, word)]
        while len(name[0]) < len(word) > sum(map(len, name)):
            name.append(next(remaining, word))
        if len(name) > 2:
            joined |= dict.fromkeys(map("".join, pairwise(name)))
    return list(joined)
