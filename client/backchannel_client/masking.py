"""Replace what an error quotes of a call's arguments with their paths: `No ref '{branch}'`.

Texts are compared as sequences of words, in any letter case and with escapes undone. So a value is found however it is
quoted or spaced, and so is a part of it, such as a path's folder or a query's table.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from backchannel_client import escapes, jsontext
from backchannel_client.definition import DEFINITION
from backchannel_client.schemas import UNNAMED, Schema, child_path, json_type
from backchannel_client.statuses import find_statuses

_RULES = DEFINITION["masking"]
_WORD, _SHORT, _ELLIPSIS, _LITERAL = (re.compile(_RULES[name]) for name in ("word", "short", "ellipsis", "literal"))
_EXCERPTS = [re.compile(pattern, re.ASCII | re.MULTILINE) for pattern in _RULES["excerpts"]]
_QUOTES, _SLASHES = tuple(_RULES["quotes"]), ("/", "\\")

# The role decides what must stand around a value for it to count. A choice of the schema is never replaced.
_Role = Literal["value", "container", "path_part", "word", "name", "choice"]


class Span(NamedTuple):
    start: int
    end: int
    path: str
    role: _Role


@dataclass(frozen=True)
class _Value:
    text: str
    # The text's words in upper case, joined by spaces.
    key: str
    path: str
    role: _Role


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(_WORD.findall(text))).upper()


class _Words:
    """A text, its key, and where each word is in both."""

    def __init__(self, text: str) -> None:
        found = list(_WORD.finditer(text))
        self.text = text
        self.starts, self.ends = [word.start() for word in found], [word.end() for word in found]
        self.words = [_key(word[0]) for word in found]
        self.key = " ".join(self.words) + " "
        self.offsets = [0, *accumulate(len(word) + 1 for word in self.words)]

    def key_of(self, first: int, stop: int) -> str:
        return self.key[self.offsets[first] : self.offsets[stop] - 1]


class Masker:
    def __init__(self, arguments: Any, schema: Any = None) -> None:
        root = Schema(schema)
        self._public = root.public_texts()
        self._values: dict[tuple[str, _Role], _Value] = {}
        self._by_first_word: dict[str, list[_Value]] = defaultdict(list)
        self._unread_containers: list[tuple[Any, str]] = []
        self._collect(arguments, root)
        self._public_keys = {_key(text) for text in (*self._public, *DEFINITION["arguments"]["types"])}
        # Parts of values are looked up in one text, since a substring search is far faster than a loop.
        self._whole = [value for value in self._values.values() if value.role == "value"]
        self._all_keys = "".join(f"\0 {value.key} " for value in self._whole)
        self._key_offsets = [0, *accumulate(len(value.key) + 3 for value in self._whole)]
        self._vocabulary = set(self._all_keys.split(" "))

    def _collect(self, arguments: Any, root: Schema) -> None:
        # The schema is None below a key that may be data. The path then stays that of the last safe name.
        queue: list[tuple[Any, str, Schema | None, int]] = [(arguments, "", root, 0)]
        for value, path, schema, depth in queue:
            if isinstance(value, dict):
                for name, member in value.items():
                    if schema and schema.is_safe_name(name):
                        queue.append((member, child_path(path, name), schema.member(name), depth + 1))
                        if schema.is_tried_name(name):
                            self._add(name, UNNAMED, "name")
                    else:
                        queue += [(part, path or UNNAMED, None, depth + 1) for part in (member, name)]
            elif isinstance(value, list):
                queue += [(item, f"{path}[]" if schema else path, schema and schema.item, depth + 1) for item in value]
            elif json_type(value) in ("string", "number"):
                self._add_scalar(value, path or UNNAMED)
            if isinstance(value, dict | list) and value and depth <= _RULES["container_depth"]:
                self._unread_containers.append((value, path or UNNAMED))

    def _add_containers(self) -> None:
        """Add the lists and objects as wholes. That is slow for large arguments, and few errors have a bracket."""
        for value, path in self._unread_containers:
            with suppress(jsontext.TooDeep):
                if len(written := jsontext.dumps(value)) <= DEFINITION["failures"]["read_length"]:
                    for text in (written, written.replace("null", "None")):
                        self._add(escapes.decoded(text), path, "container")
        self._unread_containers = []

    def _add_scalar(self, value: Any, path: str) -> None:
        if (text := str(value)) in self._public:
            self._add(text, path, "choice")
            return
        if isinstance(value, str):
            spellings = [text, escapes.decoded(text)]
        else:
            whole = re.sub(r"\.0+$", "", text)
            spellings = [text, whole, re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)]
        for spelling in dict.fromkeys(spellings):
            self._add(spelling, path, "value")
            is_path = len(spelling) <= _RULES["path_length"] and "\n" not in spelling
            if is_path and len(parts := re.split(r"[/\\]", spelling)) > 1:
                for part in parts:
                    self._add(part, path, "path_part")
            # What a query, a command or a JSON text has in quotes is a value of its own.
            for literal in _LITERAL.findall(spelling[: DEFINITION["failures"]["read_length"]]):
                if not _SHORT.match(key := _key(literal)) and key and literal not in self._public:
                    self._add(literal, path, "value" if " " in key else "word")

    def _add(self, text: str, path: str, role: _Role) -> None:
        if (text, role) not in self._values and ((key := _key(text)) or role == "value"):
            value = self._values[text, role] = _Value(text, key, path, role)
            self._by_first_word[key.partition(" ")[0]].append(value)

    def mask(self, text: str) -> str:
        return replace(text, self.find(text))

    def mask_json(self, value: Any) -> Any:
        """Mask a JSON value's texts, numbers and keys. Its depth must be bounded."""
        if isinstance(value, list):
            return [self.mask_json(item) for item in value]
        if isinstance(value, dict):
            return {self.mask(name): self.mask_json(member) for name, member in value.items()}
        if json_type(value) in ("string", "number") and (masked := self.mask(str(value))) != str(value):
            return masked
        return value

    def find(self, text: str) -> list[Span]:
        """Return where the text quotes an argument, in order and without overlaps."""
        spans = []
        for decoded, offsets in escapes.decodings(text) if self._values else ():
            if "[" in decoded or "{" in decoded:
                self._add_containers()
            words = _Words(decoded)
            for span in (*self._whole_values(words), *self._runs(words), *self._excerpts(words)):
                spans.append(span._replace(start=offsets[span.start], end=offsets[span.end]))
        return _merged(text, spans)

    def _whole_values(self, words: _Words) -> Iterator[Span]:
        text, statuses, present = words.text, find_statuses(words.text), set(words.words)
        for index, word in enumerate(words.words):
            for value in self._by_first_word.get(word, ()):
                offset = words.offsets[index]
                if not (words.key.startswith(value.key, offset) and words.key[offset + len(value.key)] == " "):
                    continue
                start, end = _with_punctuation(
                    text, words.starts[index], words.ends[index + value.key.count(" ")], value
                )
                is_status = words.starts[index] in statuses and len(value.key) <= 3
                if not is_status and _stands_as_argument(text, start, end, value, present):
                    yield Span(start, end, value.path, value.role)
        # These have no words, such as an empty text or `../..`.
        for value in self._by_first_word.get("", ()):
            for found in re.finditer(re.escape(value.text), text):
                if len(value.text.strip()) >= 3 or _is_quoted(text, *found.span()):
                    yield Span(*found.span(), value.path, value.role)

    def _runs(self, words: _Words) -> Iterator[Span]:
        """Find several words in a row from a value, which an error has cut short or taken one line of."""
        first, count = 0, len(words.words)
        while (stop := first + _RULES["run_words"]) <= count:
            is_possible = self._vocabulary.issuperset(words.words[first:stop])
            if not is_possible or (position := self._all_keys.find(f" {words.key_of(first, stop)} ")) < 0:
                first += 1
                continue
            shift = position + 1 - words.offsets[first]
            while stop < count and self._all_keys.startswith(f"{words.words[stop]} ", shift + words.offsets[stop]):
                stop += 1
            yield Span(words.starts[first], words.ends[stop - 1], self._path_at(position), "value")
            first = stop

    def _excerpts(self, words: _Words) -> Iterator[Span]:
        """Find a shorter part of a value that is set apart: in quotes, as an identifier, or after the last colon."""
        # An ellipsis ends an excerpt as a quote does.
        text = _ELLIPSIS.sub(lambda dots: "'" * len(dots[0]), words.text)
        for excerpt in (found for pattern in _EXCERPTS for found in pattern.finditer(text)):
            first, stop = bisect_left(words.starts, excerpt.start()), bisect_right(words.ends, excerpt.end())
            key = words.key_of(first, stop) if first < stop else ""
            if not key or _SHORT.match(key) or key in self._public_keys:
                continue
            # What was cut short may end in the middle of a word.
            is_cut = (
                text[excerpt.start() - 1 : excerpt.end() + 1] != words.text[excerpt.start() - 1 : excerpt.end() + 1]
            )
            if not self._vocabulary.issuperset(key.split(" ")[is_cut:-1]):
                continue
            wanted = key if is_cut or len(key) >= _RULES["fragment_length"] else f" {key} "
            if (position := self._all_keys.find(wanted)) >= 0:
                yield Span(*excerpt.span(), self._path_at(position), "value")

    def _path_at(self, position: int) -> str:
        return self._whole[bisect_right(self._key_offsets, position) - 1].path


def replace(text: str, spans: list[Span]) -> str:
    pieces, position = [], 0
    for span in spans:
        if span.role != "choice":
            pieces += [text[position : span.start], f"{{{span.path}}}"]
            position = span.end
    return "".join(pieces) + text[position:]


def _is_quoted(text: str, start: int, end: int) -> bool:
    return text.endswith(_QUOTES, 0, start) and text.startswith(_QUOTES, end)


def _stands_as_argument(text: str, start: int, end: int, value: _Value, words_of_text: set[str]) -> bool:
    """Tell a quoted argument from a word or number that the message would have had anyway."""
    is_short = _SHORT.match(value.key) is not None
    if value.role == "path_part":
        return not is_short and (text.endswith(_SLASHES, 0, start) or text.startswith(_SLASHES, end))
    if value.role == "word":
        # In another letter case, or as a label such as `Error:`, it is more likely the message's own word.
        return text[start:end] == value.text and not text.startswith(":", end)
    if value.role == "container":
        return text.startswith(("[", "{"), start)
    if value.role == "name" and text.endswith("\n", 0, start) and text.startswith("\n", end):
        return True
    if _is_quoted(text, start, end):
        return True
    if value.role != "value" or not is_short:
        return value.role == "value"
    name = _key(re.sub("(?<=[a-z])(?=[A-Z])", " ", value.path.rpartition(".")[2])).split(" ")
    is_named = name[-1] in _RULES["identifier_words"] or any(len(word) > 1 and word in words_of_text for word in name)
    return is_named and text[start:end] == value.text


def _with_punctuation(text: str, start: int, end: int, value: _Value) -> tuple[int, int]:
    """Widen a match of the value's words by the punctuation that the value begins and ends with."""
    lead, trail = _edge(value.text), _edge(value.text[::-1])
    # Each language writes a list or an object with quotes and spaces of its own.
    skipped = "'\" \n" if value.role == "container" else ""
    return _reach(text, start - 1, -1, lead[::-1], skipped) + 1, _reach(text, end, 1, trail[::-1], skipped)


def _edge(text: str) -> str:
    word = _WORD.search(text)
    return text[: word.start()] if word else ""


def _reach(text: str, position: int, step: int, marks: str, skipped: str) -> int:
    """Step through the text for as long as it has these marks, and return the first position that doesn't."""
    for mark in (mark for mark in marks if mark not in skipped):
        ahead = position
        while 0 <= ahead < len(text) and text[ahead] in skipped:
            ahead += step
        if not (0 <= ahead < len(text) and text[ahead] == mark):
            break
        position = ahead + step
    return position


def _merged(text: str, spans: list[Span]) -> list[Span]:
    """Join the spans that overlap, or are parts of one path. The longest of them names the whole."""
    groups: list[list[Span]] = []
    end = -1
    for span in sorted(spans, key=lambda span: span.start):
        previous = groups[-1][-1] if groups else None
        continues_path = previous and previous.path == span.path and not text[end : span.start].strip("/\\.")
        if previous and (span.start < end or continues_path):
            groups[-1].append(span)
        else:
            groups.append([span])
        end = max(end, span.end)
    merged = []
    for group in groups:
        longest = max(group, key=lambda span: (span.role != "choice", span.role != "word", span.end - span.start))
        merged.append(longest._replace(start=group[0].start, end=max(span.end for span in group)))
    return merged
