"""Reduces a text to its template: the words that stay when the same fault happens to other values."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from domain.grouping import vocabulary as known
from domain.grouping.shapes import OWN_VALUE, PUNCTUATION, QUOTES, is_value, tokens
from domain.grouping.words import is_ordinary, parts

VARIABLE = "*"

_HTTP_STATUS = re.compile(r"[45]\d\d")
_BEFORE_PROPER_NAME = frozenset({"for", "in", "at", "by", "near"})
_AFTER_SUBJECT = frozenset({"is", "are", "was", "were", "field", "fields", "value", "values"})
_SENTENCE_ENDS = frozenset(".!?;\n")
_JOINERS = frozenset({"and", "or"})


@dataclass(slots=True)
class Template:
    words: list[str] = field(default_factory=list)
    """In their own letter case, with one `VARIABLE` for each run of values."""
    values: list[str] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    """Where in `words` each sentence ends."""

    def add_value(self, value: str) -> None:
        words = self.words
        self.values.append(value)
        while words and words[-1].lower() in known.CALENDAR:
            words.pop()
        if len(words) > 1 and words[-2] == VARIABLE and words[-1] in _JOINERS:
            words.pop()
        if not words or words[-1] != VARIABLE:
            words.append(VARIABLE)

    def text(self) -> str:
        return " ".join(self.words).lower()

    def sentences(self) -> list[list[str]]:
        return [self.words[start:end] for start, end in pairwise([0, *self.breaks, len(self.words)]) if start < end]


def template_of(text: str, own_values: Iterable[str] = (), field_names: Collection[str] = ()) -> Template:
    """`own_values` are variables wherever they stand. `field_names` never are."""
    for value in own_values:
        text = _without(text, value)
    template = Template()
    _read(tokens(text), template, field_names)
    return template


def _without(text: str, value: str) -> str:
    """Takes the value out where it stands as a whole word; in another letter case only if that is all there is."""
    start = text.find(value)
    searched = text
    if start < 0 and len(value) > 2:
        searched, value = text.lower(), value.lower()
        start = searched.find(value) if len(searched) == len(text) else -1
    pieces: list[str] = []
    done = 0
    while start >= 0 and len(pieces) < 50:
        end = start + len(value)
        if _stands_alone(text, start, end):
            pieces.append(text[done:start])
            done = end
        start = searched.find(value, end)
    return OWN_VALUE.join([*pieces, text[done:]])


def _stands_alone(text: str, start: int, end: int) -> bool:
    # Inside a path, host or id, the value goes with the rest of that token.
    before, after = text[max(start - 1, 0) : start], text[end : end + 2]
    if before and (before.isalnum() or before in "_-./\\@"):
        return False
    return not (after[:1].isalnum() or after[:1] == "_" or (after[1:].isalnum() and after[0] in "-./\\@"))


def _read(found: list[str], template: Template, field_names: Collection[str]) -> None:
    words = template.words
    # The two words before this token, and the punctuation since the last of them.
    earlier = previous = mark = ""
    for token, following in zip(found, [*found[1:], ""], strict=False):
        if token in PUNCTUATION:
            mark = token
            if token in _SENTENCE_ENDS:
                template.breaks.append(len(words))
            continue
        lowered = token.lower()
        after_value = bool(words) and words[-1] == VARIABLE
        if token[0] in QUOTES:
            if following != ":" and _is_quoted_value(earlier, previous, mark):
                template.add_value(token[1:-1])
            else:
                _read(tokens(token[1:-1]), template, field_names)
            lowered = lowered[1:-1] if following in (":", "=") else VARIABLE
        elif token in field_names:
            words.append(token)
        elif token == OWN_VALUE or is_value(token):
            if not mark and _is_http_status(token, earlier, previous):
                # Gateways turn one outage into 502, 503 and 504, whereas each client error has its own cause.
                words.append(token if token[0] == "4" else "5xx")
            else:
                template.add_value(token)
        elif after_value and following != "=" and (lowered in known.UNITS or lowered in known.CALENDAR):
            pass
        elif following != "=" and (
            _is_introduced_name(token, earlier, previous, mark, following)
            or (not mark and token[0].isupper() and not following[:1].isdigit() and _is_proper_name(token, words))
        ):
            template.add_value(token)
            lowered = VARIABLE
        elif after_value and not mark and previous == VARIABLE and _continues_name(token, template.values[-1]):
            lowered = VARIABLE
        elif after_value and not mark and len(token) > 3 and token.islower():
            words.append(token.removesuffix("s") if _is_plain_plural(token) else token)  # "1 row", "2 rows"
        else:
            words.append(token)
        earlier, previous, mark = previous, lowered, ""


def _continues_name(token: str, name: str) -> bool:
    return name.istitle() and token.istitle() and not is_ordinary(token.lower())


def _is_plain_plural(word: str) -> bool:
    return word[-2] not in "sui" and not is_ordinary(word)


def _is_http_status(token: str, earlier: str, previous: str) -> bool:
    introduced = previous in ("http", "status") or (previous == "code" and earlier in ("http", "status"))
    return introduced and bool(_HTTP_STATUS.fullmatch(token))


def _names_the_fault(key: str) -> bool:
    last = parts(key)[-1:]
    return key.endswith(("error", "exception")) or not known.FAULT_KEYS.isdisjoint(last)


def _is_quoted_value(earlier: str, previous: str, mark: str) -> bool:
    if mark in (":", "="):
        return not _names_the_fault(previous)
    if mark:
        return False
    if previous == "for":
        return earlier in known.DONE_FOR_SOMEONE
    return previous in known.QUOTED_THINGS and earlier not in known.FAULT_KEYS


def _is_introduced_name(token: str, earlier: str, previous: str, mark: str, following: str) -> bool:
    """Whether the words around a plain word show that it is somebody's or something's name."""
    if mark == "=":
        return token.lower() not in known.NULLS and not _names_the_fault(previous)
    if mark not in ("", ":"):
        return False
    if previous in known.NAMED_THINGS:
        lowered = token.lower()
        if is_ordinary(lowered) or lowered in known.ATTRIBUTES or lowered.endswith(("ed", "ing", "tion", "ly")):
            # Between "user" and "from" there is room for nothing but a name.
            return following == "from" and previous == "user" and not lowered.endswith("ed")
        # "account nickname is null" has a subject, not a name.
        return following not in _AFTER_SUBJECT or not token.islower()
    if previous == "for" and earlier in known.DONE_FOR_SOMEONE and not mark:
        return not is_ordinary(token.lower()) and known.NAMED_THINGS.isdisjoint((token, following))
    return False


def _is_proper_name(token: str, before: list[str]) -> bool:
    """A capitalised word where a place, a company or a symbol would stand: "forecast for Oslo"."""
    if len(before) < 2 or before[-1] not in _BEFORE_PROPER_NAME or not token.isalpha() or is_ordinary(token.lower()):
        return False
    # In "returned null for EPS" it is the subject, which "price is null for IBM" has already given.
    if before[-2].lower() in known.NULLS and (len(before) < 3 or before[-3] not in _AFTER_SUBJECT):
        return False
    return token.istitle() or (token.isupper() and len(token) <= 5 and before[-1] == "for")
