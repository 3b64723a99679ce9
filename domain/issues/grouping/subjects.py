"""Find the subject of a symptom: "the *dividend yield* is null", "null for *price*", "stale *quotes*"."""

from collections.abc import Iterable
from itertools import islice

from domain.issues.grouping.vocabulary import COPULAS
from domain.issues.grouping.words import GENERIC, SYMPTOMS, gist, meanings, plainly

_SENTENCES_READ = 5
_WORDS_READ = 40
_NOT_A_THING = GENERIC | SYMPTOMS | {"not", "fail"}
_SYMPTOM_WORDS = {(symptom,) for symptom in SYMPTOMS}
_LINKING_VERBS = COPULAS | {"looks", "remains", "seems", "stays"}
_ARTICLES = frozenset({"the", "a", "an", "its", "my", "all"})


def lead_of(sentences: Iterable[list[str]]) -> list[str]:
    """The first sentence that names a symptom, or else the first that says anything."""
    first: list[str] = []
    for sentence in islice(sentences, _SENTENCES_READ):
        words = plainly(sentence[:_WORDS_READ])
        said = gist(words)
        if not SYMPTOMS.isdisjoint(said):
            return words
        first = first or (words if said else [])
    return first


def subject_of(sentence: list[str]) -> frozenset[str]:
    """The gist of the noun phrase that the first symptom is about."""
    at = next((place for place, meant in enumerate(map(meanings, sentence)) if meant in _SYMPTOM_WORDS), None)
    if at is None:
        return frozenset()
    before, after = sentence[:at][::-1], sentence[at + 1 :]
    following = after[0].lower() if after else ""
    is_predicate = not _LINKING_VERBS.isdisjoint(before[:2]) or (bool(before) and bool(_thing(before[0])))
    if following == "for" and not is_predicate:
        return _nearest_phrase(after)
    # "omits the price" has an object; in "doesn't match the trades", that is not what is wrong.
    looks_ahead = bool(_thing(following)) or (following in _ARTICLES and meanings(sentence[at]) != ("wrong",))
    first, second = (after, before) if looks_ahead else (before, after)
    return _nearest_phrase(first) or _nearest_phrase(second)


def _thing(word: str) -> set[str]:
    return set(meanings(word)) - _NOT_A_THING


def _nearest_phrase(words: list[str]) -> frozenset[str]:
    phrase: set[str] = set()
    for word in words:
        if thing := _thing(word):
            phrase |= thing
        elif phrase:
            break
    return frozenset(phrase)
