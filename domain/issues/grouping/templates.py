"""Reduce a text to its template: the words that remain when its variables are masked."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.logged_names import (
    Guess,
    guess_name,
    is_logged,
    is_quoted_name,
    may_hold_name,
    without_enclosed_names,
)
from domain.issues.grouping.names import Setting, is_name, is_numbered_field, is_quoted_value, may_introduce_name
from domain.issues.grouping.shapes import OWN_VALUE, PUNCTUATION, QUOTES, VARIABLE, is_value, tokens
from domain.issues.grouping.symbols import SYMBOL, guess_symbol, is_about_a_market
from domain.issues.grouping.words import is_ordinary

# A long text is known by its start, and by its end, where a stack trace has its cause.
_FIRST_WORDS, _LAST_WORDS = 100, 30
_HTTP_STATUS = re.compile(r"[45]\d\d")
_NUMBER = re.compile(r"\d+")
_SENTENCE_ENDS = frozenset(".!?;\n")
_JOINERS = frozenset({"and", "or"})


@dataclass(slots=True)
class Template:
    words: list[str] = field(default_factory=list)
    """In their own letter case, with one `VARIABLE` for each run of values."""
    values: list[str] = field(default_factory=list)
    breaks: list[int] = field(default_factory=list)
    """Where in `words` each sentence ends."""
    pauses: set[int] = field(default_factory=set)
    """Which of `words` follow other punctuation."""
    doubtful: list[str] = field(default_factory=list)
    """Those of `words` that stand where a name would, but read like ordinary words."""

    def add_value(self, value: str) -> None:
        words = self.words
        self.values.append(value)
        while words and words[-1].lower() in known.CALENDAR:
            words.pop()
        # A list is one value however long it is: "1 and 2", or the frames "at a.js at b.js".
        if words[-2:-1] == [VARIABLE] and (words[-1] in _JOINERS or words[-3:-2] == words[-1:]):
            words.pop()
        if not words or words[-1] != VARIABLE:
            words.append(VARIABLE)

    def abridged(self) -> list[str]:
        return self.words[:_FIRST_WORDS] + self.words[_FIRST_WORDS:][-_LAST_WORDS:]

    def text(self) -> str:
        return " ".join(self.abridged()).lower()

    def sentences(self) -> Iterator[list[str]]:
        """With a comma for each pause."""
        for start, end in pairwise([0, *self.breaks, len(self.words)]):
            sentence = []
            for place, word in enumerate(self.words[start:end], start):
                sentence += [",", word] if place in self.pauses else [word]
            if sentence:
                yield sentence


class _Genre(NamedTuple):
    """What kind of text it is, which decides where names are looked for."""

    logged: bool
    market: bool
    of_tool: bool


def template_of(
    text: str, own_values: Iterable[str] = (), constants: Collection[str] = (), tool: str | None = None
) -> Template:
    """`own_values` are variables wherever they stand. `constants` never are."""
    for value in own_values:
        text = _without(text, value)
    template, genre = Template(), _Genre(is_logged(text), is_about_a_market(tool, text), bool(tool))
    if genre.logged:
        text, template.values = without_enclosed_names(text, constants, genre.of_tool)
    _read(tokens(text), template, constants, genre)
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


def _read(found: list[str], template: Template, constants: Collection[str], genre: _Genre) -> None:
    words = template.words
    # The two words before this token, and the punctuation since the last of them.
    earlier = previous = mark = ""
    for token, following in zip(found, [*found[1:], ""], strict=False):
        if token in PUNCTUATION:
            mark = token
            if token in _SENTENCE_ENDS:
                template.breaks.append(len(words))
            else:
                template.pauses.add(len(words))
            continue
        lowered = token.lower()
        after_value = bool(words) and words[-1] == VARIABLE
        if token[0] in QUOTES:
            at = Setting(words, earlier, previous, mark, following)
            if token[1:-1] not in constants and (
                (following != ":" and is_quoted_value(at))
                or (genre.logged and is_quoted_name(token, at, genre.of_tool))
            ):
                template.add_value(token[1:-1])
            else:
                _read(tokens(token[1:-1]), template, constants, genre)
            lowered = lowered[1:-1] if following in (":", "=") else VARIABLE
        elif token in constants or ("_" in token and is_numbered_field(token, words)):
            words.append(token)
        elif token == OWN_VALUE or is_value(token):
            if not mark and _is_http_status(token, earlier, previous):
                # Gateways turn one outage into 502, 503 and 504, whereas each client error has its own cause.
                words.append(token if token[0] == "4" else "5xx")
            else:
                template.add_value(token)
        elif after_value and following != "=" and (lowered in known.UNITS or lowered in known.CALENDAR):
            pass
        elif (
            following != "="
            and may_introduce_name(previous, mark)
            and is_name(token, Setting(words, earlier, previous, mark, following))
        ) or (token[0].isupper() and _continues_name(token, template, mark, previous)):
            template.add_value(token)
            lowered = VARIABLE
        elif ((genre.market and token.isupper()) or (genre.logged and may_hold_name(token, previous, mark))) and (
            guess := _guess(token, Setting(words, earlier, previous, mark, following), genre)
        ):
            if guess is Guess.NAME:
                template.add_value(token)
                lowered = VARIABLE
            else:
                words.append(token)
                template.doubtful.append(token)
        elif "_" in token:
            words.append(_NUMBER.sub("0", token))  # shard_3_replica
        elif after_value and not mark and len(token) > 3 and token.islower():
            words.append(_singular(token))  # "1 row", "2 rows"
        else:
            words.append(token)
        earlier, previous, mark = previous, lowered, ""


def _guess(word: str, at: Setting, genre: _Genre) -> Guess | None:
    guess = guess_symbol(word, at) if genre.market else None
    return guess or (guess_name(word, at, genre.of_tool) if genre.logged else None)


def _continues_name(token: str, template: Template, mark: str, previous: str) -> bool:
    """As in "for New York", and "for IBM, BHP and GNP"."""
    is_joined = previous in _JOINERS
    if template.words[-1 - is_joined :][:1] != [VARIABLE]:
        return False
    name = template.values[-1]
    if mark == "," or is_joined:
        return bool(SYMBOL.fullmatch(token) and SYMBOL.fullmatch(name))
    return not mark and previous == VARIABLE and name.istitle() and token.istitle() and not is_ordinary(token.lower())


def _singular(word: str) -> str:
    if not word.endswith("s") or word[-2] in "sui" or is_ordinary(word):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word[:-1]


def _is_http_status(token: str, earlier: str, previous: str) -> bool:
    introduced = previous in ("http", "status") or (previous == "code" and earlier in ("http", "status"))
    return introduced and bool(_HTTP_STATUS.fullmatch(token))
