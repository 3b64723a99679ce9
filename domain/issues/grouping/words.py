"""Normalise words, so that "timed out" matches "timeouts" and `netReturn` matches "net return"."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.shapes import UNSPACED, VARIABLE

_PART = re.compile(rf"[{UNSPACED}]+|[A-Z]+(?![^\W\dA-Z_])|[^\W\d_{UNSPACED}][^\W\dA-Z_{UNSPACED}]*|\d+")
_IS_UNSPACED = re.compile(rf"[{UNSPACED}]")
_IDENTIFIER = re.compile(r"[^\W_][_.][^\W_]{2}|[a-z][A-Z]")
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ments?|ing|ed|(?<![sui])s|ly)$")
_STANDS_FOR = {word: line.split()[0] for line in known.SYMPTOMS + known.SYNONYMS for word in line.split()}
_PHRASES = {phrase: symptom for symptom, phrases in known.PHRASES.items() for phrase in phrases.split(", ")}
_PHRASE_ENDS = {phrase.split()[-1] for phrase in _PHRASES}
_AFTER_OTHER_NO = known.FUNCTION_WORDS | {"longer", "matter", "way", "response", "answer", VARIABLE}
_UNSPOKEN = known.FUNCTION_WORDS | known.REPORTING_WORDS

SYMPTOMS = frozenset(line.split()[0] for line in known.SYMPTOMS)


def is_ordinary(word: str) -> bool:
    """Whether the rules know the word as part of any report's language."""
    return word in _UNSPOKEN or word in _STANDS_FOR or word in known.GENERIC_NOUNS


def is_identifier(word: str) -> bool:
    return bool(_IDENTIFIER.search(word))


@lru_cache(maxsize=20_000)
def parts(word: str) -> tuple[str, ...]:
    """The lower-case words inside an identifier. A script without spaces gives its overlapping pairs."""
    found: list[str] = []
    for part in _PART.findall(word):
        if _IS_UNSPACED.match(part):
            found += [part[start : start + 2] for start in range(max(len(part) - 1, 1))]
        else:
            found.append(part.lower())
    return tuple(found)


@lru_cache(maxsize=20_000)
def stem(word: str) -> str:
    word = _ENDING.sub("", word[:-3] + "y" if word.endswith(("ies", "ied")) else word)
    if len(word) > 3 and (word[-1] == "e" or word[-1] == word[-2]):
        return word[:-1]
    return word


GENERIC = frozenset(map(stem, known.GENERIC_NOUNS))


@lru_cache(maxsize=20_000)
def meanings(word: str) -> tuple[str, ...]:
    if word.lower() in _UNSPOKEN:
        return ()
    return tuple(_STANDS_FOR.get(part) or stem(part) for part in parts(word))


def plainly(words: Sequence[str]) -> list[str]:
    """The words, with one for each known phrase: "didn't match" becomes "wrong"."""
    plain: list[str] = []
    for word in words:
        plain.append("not" if word.endswith(("n't", "n\u2019t")) else word)
        if word.lower() in _PHRASE_ENDS:
            for length in (3, 2):
                if symptom := _PHRASES.get(" ".join(plain[-length:]).lower()):
                    plain[-length:] = [symptom]
                    if plain[-2:-1] in (["has"], ["have"]) and symptom == "stale":
                        plain[-2] = "is"  # "has not been updated"
                    break
    # "No price in the response"
    if len(plain) > 1 and plain[0].lower() == "no" and plain[1].lower() not in _AFTER_OTHER_NO:
        plain[0] = "missing"
    return plain


def gist(words: Iterable[str]) -> list[str]:
    """What the words say, in order, without those that only hold a sentence together."""
    return [meaning for word in words for meaning in meanings(word)]
