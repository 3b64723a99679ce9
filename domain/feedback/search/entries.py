"""A report's search entry: its terms in order, each between spaces, so that a phrase is a substring.

A tsvector's positions would not do for phrases. They end at 16,383, and a word keeps only its first 256.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any

from domain.feedback.search.context import context_terms
from domain.feedback.search.words import in_tool_name, readings

# A tsvector holds 1 MiB. Only a text of ligatures, which folding expands, can lose words to this.
_MAX_BYTES = 1_000_000


def search_entry(
    description: str, summary: str | None = None, context: Mapping[str, Any] | None = None, tool_name: str | None = None
) -> str:
    lines = [context_terms(context)] if context else []
    if tool_name:
        lines += _tool_lines(tool_name)
    for text in filter(None, (summary, description)):
        whole, *cut = readings(text)
        lines.append(whole)
        for parts in cut:
            lines += [parts, _joined_parts(whole, parts)]
    # Two spaces end a line, so that no phrase runs on into the next.
    entry = "".join(f" {' '.join(line)} " for line in lines if line)
    return entry.encode()[:_MAX_BYTES].decode(errors="ignore")


@lru_cache(maxsize=1024)
def _tool_lines(tool_name: str) -> tuple[list[str], ...]:
    return tuple(map(in_tool_name, readings(tool_name)))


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
