"""Build a side-by-side diff of an observed and an expected value."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from dashboard.formats import json_text
from domain.feedback.differences import DifferenceKind, differences

MAX_LINES = 500

_ABSENT = object()


class Line(NamedTuple):
    """One row of the diff. A side is None if it has no text there, and `kind` is None if the sides agree."""

    observed: str | None
    expected: str | None
    kind: DifferenceKind | None = None


class Comparison(NamedTuple):
    lines: list[Line]
    is_truncated: bool


def compare(observed: Any, expected: Any) -> Comparison:
    """Align the values line by line. Without an expected value, no line is marked."""
    found: Iterator[Line]
    if expected is None:
        found = (Line(text, None) for text in _value_lines(observed, "", ""))
    else:
        found = _aligned_lines(observed, expected, "", "")
    lines = list(islice(found, MAX_LINES + 1))
    return Comparison(lines[:MAX_LINES], len(lines) > MAX_LINES)


def _aligned_lines(observed: Any, expected: Any, indent: str, name: str) -> Iterator[Line]:
    if isinstance(observed, dict) and isinstance(expected, dict):
        members = [
            (_key_prefix(key), observed.get(key, _ABSENT), expected.get(key, _ABSENT)) for key in observed | expected
        ]
    elif isinstance(observed, list) and isinstance(expected, list):
        members = [("", *pair) for pair in zip_longest(observed, expected, fillvalue=_ABSENT)]
    else:
        members = []
    if not members:
        kind = _kind(observed, expected)
        for left, right in zip_longest(_value_lines(observed, indent, name), _value_lines(expected, indent, name)):
            yield Line(left, right, None if left == right else kind)
        return
    opening, closing = _brackets(observed, indent, name)
    yield Line(opening, opening)
    for member, ours, theirs in members:
        yield from _aligned_lines(ours, theirs, f"{indent}  ", member)
    yield Line(closing, closing)


def _kind(observed: Any, expected: Any) -> DifferenceKind | None:
    if observed is _ABSENT:
        return DifferenceKind.MISSING
    if expected is _ABSENT:
        return DifferenceKind.UNEXPECTED
    # Wrapped in lists, because `differences` treats a top-level None as "no expected value".
    return DifferenceKind.CHANGED if differences([observed], [expected], limit=1) else None


def _value_lines(value: Any, indent: str, name: str) -> Iterator[str]:
    if value is _ABSENT:
        return
    if isinstance(value, str) and "\n" in value:
        # As JSON, a traceback would be one line full of escapes.
        yield f'{indent}{name}"""'
        yield from (indent + line for line in value.split("\n"))
        yield f'{indent}"""'
        return
    if not (isinstance(value, dict | list) and value):
        yield f"{indent}{name}{json_text(value)}"
        return
    opening, closing = _brackets(value, indent, name)
    yield opening
    for key, member in value.items() if isinstance(value, dict) else zip_longest((), value):
        yield from _value_lines(member, f"{indent}  ", "" if key is None else _key_prefix(key))
    yield closing


def _key_prefix(key: str) -> str:
    return f"{json_text(key)}: "


def _brackets(value: object, indent: str, name: str) -> tuple[str, str]:
    opening, closing = ("{", "}") if isinstance(value, dict) else ("[", "]")
    return f"{indent}{name}{opening}", f"{indent}{closing}"
