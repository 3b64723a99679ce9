"""Derive an issue's title from its reports."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from domain.issues.grouping.errors import find_exception, text_before_trace, without_colours, without_frames
from domain.issues.grouping.words import split_words, stems

MAX_DERIVED_TITLE = 140

_CODE_FENCE = re.compile(r"```\w*")
_JSON_START = re.compile(r'\{\s*+"|\[\s*+[{"]')
# The JSON members that hold an error's text, best first.
_JSON_TEXTS = [
    re.compile(rf'"(?:{keys})"\s*+:\s*+"((?:[^"\\]|\\.)++)"', re.IGNORECASE)
    for keys in (r"(?:error_?)?message|msg", "detail|error_description|reason", "error|text")
]
# The JSON member that names the field which a validator refused, as a text or a list.
_JSON_FIELD = re.compile(r'"(?:path|loc|field|instancePath)"\s*+:\s*+(\[[^\[\]{}]*+\]|"[^"]++")')
# A first line that only announces what follows, and the details that pydantic appends to each message.
_ANNOUNCEMENT = re.compile(r"(?::|\b\d++ (?:\w++ )?errors?(?: \w++ \S++)?)\s*+$")
_DETAILS = re.compile(r" \[type=.*")
_LONG_LOCATION = re.compile(r"(?<!\S)(?=\S*/)(\S{40})\S{10,}?(?=[:,'\")]*(?!\S))")
_CLAUSE_BREAK = re.compile(r": | - | \(")
_MAX_CAUSE, _MAX_HEADLINE = 60, 4000


def title_of(description: str, summary: str | None = None) -> str:
    """Return a title that fits. Long URLs and paths are shortened first, and a cause at the end is kept."""
    title = " ".join((summary or _headline(description))[:_MAX_HEADLINE].split())
    if len(title) > MAX_DERIVED_TITLE:
        title = _LONG_LOCATION.sub(r"\1…", title)
    if len(title) <= MAX_DERIVED_TITLE:
        return title
    last_clause = _CLAUSE_BREAK.search(title, len(title) - _MAX_CAUSE)
    cause = title[last_clause.start() :] if last_clause else ""
    cut = title[: MAX_DERIVED_TITLE - 1 - len(cause)]
    whole_words = cut.rpartition(" ")[0]
    return f"{whole_words if len(whole_words) > len(cut) // 2 else cut}…{cause}"


def most_typical(summaries: Sequence[str]) -> str:
    """Return the summary whose words are nearest to those of all of them. A tie goes to the earliest."""
    words = {summary: set(chain.from_iterable(map(stems, split_words(summary)))) for summary in summaries}
    lengths = {summary: math.sqrt(len(found) or 1) for summary, found in words.items()}
    centroid = Counter[int]()
    for summary, count in Counter(summaries).items():
        centroid.update(dict.fromkeys(words[summary], count / lengths[summary]))
    return max(words, key=lambda summary: round(sum(centroid[word] for word in words[summary]) / lengths[summary], 6))


def _headline(description: str) -> str:
    """Return the first line, completed with the error that follows it in a stack trace, in JSON or in a list."""
    text = _CODE_FENCE.sub("", without_colours(description)).strip()
    readable = without_frames(text).strip()
    if exception := find_exception(text):
        return _introduced(text_before_trace(text).partition(exception)[0], exception)
    first_line, _, rest = readable.partition("\n")
    # JSON that opens the text, or that the first line only introduces.
    json = _JSON_START.search(readable)
    is_introduced = json and (json.start() == 0 or json.end() > len(first_line) or len(first_line) > MAX_DERIVED_TITLE)
    if json and json.start() <= len(first_line) + 1 and is_introduced:
        error = _json_error(readable[json.start() :])
        return _introduced(readable[: json.start()], error) if error else readable
    if rest and _ANNOUNCEMENT.search(first_line[-MAX_DERIVED_TITLE:]):
        lines = [first_line, *rest.strip().split("\n", 2)[:2]]
        # A second line belongs to the first error only if it is indented, as a field's message is.
        lines = lines if lines[-1].startswith(" ") else lines[:2]
        return ": ".join(_DETAILS.sub("", line).strip(" \r:") for line in lines)
    return first_line if any(map(str.isalnum, first_line)) else readable or description


def _json_error(text: str) -> str | None:
    """Return the first error's message, after its field if it names one."""
    message = next(filter(None, (member.search(text) for member in _JSON_TEXTS)), None)
    field = _JSON_FIELD.search(text)
    path = ".".join(re.findall(r'[^\s",\[\]]+', field[1])) if field else ""
    return message and (f"{path}: {message[1]}" if path else message[1])


def _introduced(before: str, error: str) -> str:
    """Put the reporter's first line before the error, if there is room for both."""
    introduction = before.strip().partition("\n")[0].strip(" \r:.+|")
    return f"{introduction}: {error}" if 0 < len(introduction) <= MAX_DERIVED_TITLE // 2 else error
