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


def title_of(description: str, summary: str | None = None) -> str:
    title = " ".join((summary or _headline(description)).split())
    if len(title) <= MAX_DERIVED_TITLE:
        return title
    cut = title[: MAX_DERIVED_TITLE - 1]
    whole_words = cut.rpartition(" ")[0]
    return (whole_words if len(whole_words) > MAX_DERIVED_TITLE // 2 else cut) + "…"


def most_typical(summaries: Sequence[str]) -> str:
    """Return the summary whose words are nearest to those of all of them. A tie goes to the earliest."""
    words = {summary: set(chain.from_iterable(map(stems, split_words(summary)))) for summary in summaries}
    lengths = {summary: math.sqrt(len(found) or 1) for summary, found in words.items()}
    centroid = Counter[int]()
    for summary, count in Counter(summaries).items():
        centroid.update(dict.fromkeys(words[summary], count / lengths[summary]))
    return max(words, key=lambda summary: round(sum(centroid[word] for word in words[summary]) / lengths[summary], 6))


def _headline(description: str) -> str:
    """Return the first line, completed with the error that follows it in a stack trace or in JSON."""
    text = _CODE_FENCE.sub("", without_colours(description)).strip()
    readable = without_frames(text).strip()
    if exception := find_exception(text):
        return _introduced(text_before_trace(text).partition(exception)[0], exception)
    first_line = readable.partition("\n")[0]
    # JSON that opens the text, or that the first line only introduces.
    json = _JSON_START.search(readable)
    if json and json.start() <= len(first_line) + 1 and (json.start() == 0 or json.end() > len(first_line)):
        found = next(filter(None, (member.search(readable) for member in _JSON_TEXTS)), None)
        return _introduced(readable[: json.start()], found[1]) if found else readable
    return first_line if any(map(str.isalnum, first_line)) else readable or description


def _introduced(before: str, error: str) -> str:
    """Put the reporter's first line before the error, if there is room for both."""
    introduction = before.strip().partition("\n")[0].strip(" \r:.+|")
    return f"{introduction}: {error}" if 0 < len(introduction) <= MAX_DERIVED_TITLE // 2 else error
