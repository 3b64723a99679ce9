"""Split text into the hashed units by which it is compared. Hashes keep a report's text out of its pattern."""

import re
from functools import lru_cache
from zlib import crc32

from domain.issues.grouping.templates import UNSPACED
from domain.privacy.scrubbing import PLACEHOLDER

# Cutting a word short is a stemmer for any language that inflects its endings.
_STEM_LENGTH = 5
_GRAM_LENGTH = 4
_WORD = re.compile(r"\d++(?:[.-]\d++)++|\w{1,80}+")
_SCRUBBED = re.compile(PLACEHOLDER)
_PART = re.compile(
    rf"(?=([{UNSPACED}]{{2}}))|([A-Z]+(?![^\W\dA-Z_])|[^\W\d_{UNSPACED}][^\W\dA-Z_{UNSPACED}]*|\d+(?:[.-]\d+)*)"
)


def split_words(text: str) -> list[str]:
    return _WORD.findall(_SCRUBBED.sub(" ", text) if "[" in text else text)


@lru_cache(maxsize=20_000)
def stems(word: str) -> tuple[int, ...]:
    """Return the stem of each part of a word such as `netReturn`."""
    return tuple(
        hash_term(part if part[0].isdigit() else part[:_STEM_LENGTH].removesuffix("s")) for part in _parts(word)
    )


@lru_cache(maxsize=20_000)
def grams(word: str) -> tuple[int, ...]:
    """Return the character 4-grams of each part of the word."""
    padded = [f" {part} " for part in _parts(word)]
    starts = ((part, start) for part in padded for start in range(max(len(part) - _GRAM_LENGTH + 1, 1)))
    return tuple(hash_term(part[start : start + _GRAM_LENGTH]) for part, start in starts)


def hash_term(term: str) -> int:
    """Return a hash that fits a Postgres integer."""
    return crc32(term.encode()) >> 1


def _parts(word: str) -> list[str]:
    """A script without spaces gives its overlapping pairs of characters."""
    return [pair or part.lower() for pair, part in _PART.findall(word)] or [word]
