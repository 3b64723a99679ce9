"""Recognise a person who is to be erased.

An erasure is recorded as hashes alone, and matching needs nothing else, so it can be repeated after a restore.
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self
from unicodedata import normalize
from urllib.parse import unquote

from pydantic import BaseModel, Field, computed_field

from domain.common.errors import InvalidInput
from domain.common.inputs import StrictInput, Text
from domain.common.jsontext import dumps
from domain.privacy.detection import UNSPACED, replace_personal_data
from domain.privacy.scrubbing import PLACEHOLDER, Privacy

ERASED = "[erased]"
# Before reports had a field for it, a user id went into the context under its own name.
USER_ID_MEMBERS = ("user_id", "userId")

_LETTER = rf"[^\W_{UNSPACED}]|[\u0300-\u036f]"
_WHOLE = rf"{PLACEHOLDER}|{re.escape(ERASED)}|[{UNSPACED}]"
_WORD = re.compile(rf"({_WHOLE}|(?:{_LETTER})++)")
# In a URL or in JSON text, an escaped ASCII character separates words, and any other is a letter.
_ESCAPED_WORD = re.compile(
    rf"(?i)%[0-7][0-9a-f]|\\{{1,8}}(?:[nrt]|u00[0-7][0-9a-f])"
    rf"|({_WHOLE}|(?:{_LETTER}|%[89a-f][0-9a-f]|\\{{1,8}}u(?!00[0-7])[0-9a-f]{{4}})++)"
)
_UNICODE_ESCAPE = re.compile(r"\\++u([0-9a-fA-F]{4})")
_LONGER_ADDRESS = re.compile(r"[^\W_][._+-]\0|\0[.-][^\W_]")


class ErasureRequest(StrictInput):
    user_id: Text | None = Field(None, description="Erase the reports and calls that were sent with this user id.")
    text: Text | None = Field(None, description="Or erase what has these whole words, in any letter case.")
    dry_run: bool = Field(False, description="Only count.")
    expected_count: int | None = Field(None, ge=0, description="Erase nothing unless `total` is this.")


class Erased(BaseModel):
    """What an erasure has reached, or in a dry run would reach."""

    reports: int = Field(0, description="Reports deleted.")
    calls: int = Field(0, description="Calls deleted.")
    messages: int = Field(0, description="Visitors' messages deleted.")
    notes: int = Field(0, description="Notes, comments and titles in which the text became `[erased]`.")

    @computed_field(description="The sum of the four.")  # type: ignore[prop-decorator]
    @property
    def total(self) -> int:
        return self.reports + self.calls + self.messages + self.notes


class Phrase(NamedTuple):
    # A hash of the first word, which spares most other words the full hash. It is too short to tell the word.
    start: str
    words: int
    digest: str


class Erasure(BaseModel):
    """All that is kept of an erased person."""

    # A restore may replace the installation's key.
    hash_key: bytes
    user_hash: str | None = None
    phrases: list[Phrase] = []

    @classmethod
    def of(cls, request: ErasureRequest, hash_key: bytes) -> Self:
        privacy = Privacy(hash_key)
        if request.user_id and not request.text:
            return cls(hash_key=hash_key, user_hash=privacy.user_hash(request.user_id))
        if request.user_id or not request.text:
            raise InvalidInput("Give either user_id or text.", "text")
        if len("".join(_WORD.findall(request.text))) < 2:
            raise InvalidInput("text needs at least two letters or digits.", "text")
        spellings = (list(map(_fold, _WORD.findall(text))) for text in {request.text, privacy.scrub(request.text)})
        phrases = [Phrase(_start(privacy, words[0]), len(words), _digest(privacy, words)) for words in spellings]
        # An address is often the user id too, and that field is stored only as a hash.
        return cls(hash_key=hash_key, user_hash=privacy.user_hash(request.text), phrases=phrases)


def prefilter(text: str, hash_key: bytes) -> str:
    """Return a regular expression for Postgres that finds every text that an erasure of this one could match."""
    privacy, endings = Privacy(hash_key), []

    def note_ending(kind: str, value: str) -> str:
        # A number may be stored with other gaps than it was typed with.
        endings.extend([] if kind == "email" else [".{0,5}".join(value[-6:])])
        return privacy.placeholder(kind, value)

    spellings = {text, replace_personal_data(text, note_ending)}
    runs = (".*".join(re.findall("[0-9A-Za-z]+", normalize("NFKC", spelling))) for spelling in spellings)
    return "|".join([*runs, *endings])


def _fold(word: str) -> str:
    unescaped = _UNICODE_ESCAPE.sub(lambda found: chr(int(found[1], 16)), unquote(word))
    return normalize("NFKC", unescaped).casefold()


def _start(privacy: Privacy, word: str) -> str:
    return privacy.digest("word", word).hex()[:3]


def _digest(privacy: Privacy, words: Iterable[str]) -> str:
    return privacy.digest("phrase", " ".join(words)).hex()


class Eraser:
    """Applies erasures that have one hash key."""

    def __init__(self, hash_key: bytes, erasures: Iterable[Erasure]) -> None:
        self._privacy = privacy = Privacy(hash_key)
        self._start_of = lru_cache(maxsize=50_000)(lambda word: _start(privacy, _fold(word)))
        self._lengths: dict[str, set[int]] = {}
        self._digests: set[str] = set()
        self.user_hashes: set[str] = set()
        for erasure in erasures:
            self.user_hashes.update(filter(None, [erasure.user_hash]))
            for start, length, digest in erasure.phrases:
                self._lengths.setdefault(start, set()).add(length)
                self._digests.add(digest)

    @property
    def has_text(self) -> bool:
        return bool(self._digests)

    def concerns(self, row: Mapping[str, Any], texts: Iterable[str]) -> bool:
        """Return whether a report, a call or a message is from the person, or names them in one of these fields."""
        context = row.get("context") or {}
        in_context = (self._privacy.user_hash(str(context[name])) for name in USER_ID_MEMBERS if name in context)
        if not self.user_hashes.isdisjoint([row.get("user_hash"), *in_context]):
            return True
        values = (row[name] for name in texts if self.has_text and row[name] is not None)
        return any(
            self.erase(text) != text for text in (v if isinstance(v, str) else dumps(v).decode() for v in values)
        )

    def erase(self, text: str) -> str:
        text = self._erase_phrases(replace_personal_data(text, self._erase_value), _WORD)
        # A backslash may also be that of a Windows path, so the text is read both ways.
        return self._erase_phrases(text, _ESCAPED_WORD) if "%" in text or "\\" in text else text

    def _erase_value(self, kind: str, value: str) -> str | None:
        return ERASED if _digest(self._privacy, [self._privacy.placeholder(kind, value)]) in self._digests else None

    def _erase_phrases(self, text: str, pattern: re.Pattern[str]) -> str:
        if self._lengths.keys().isdisjoint(map(self._start_of, pattern.findall(text))):
            return text
        words = [found for found in pattern.finditer(text) if found[1]]
        pieces, copied = [], 0
        for index, first in enumerate(words):
            for length in sorted(self._lengths.get(self._start_of(first[1]), ()), reverse=True):
                phrase = words[index : index + length]
                start, end = first.start(), phrase[-1].end()
                if start < copied or _digest(self._privacy, (_fold(word[1]) for word in phrase)) not in self._digests:
                    continue
                # ann@example.org is not mary.ann@example.org.
                surroundings = f"{text[max(start - 2, 0) : start]}\0{text[end : end + 2]}"
                if not ("@" in text[start:end] and _LONGER_ADDRESS.search(surroundings)):
                    pieces += [text[copied:start], ERASED]
                    copied = end
        return "".join([*pieces, text[copied:]])
