"""The field-by-field difference between what a reporter observed and what it expected."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice, zip_longest
from typing import Any

from pydantic import BaseModel, Field

from domain.common.inputs import Choice, decode_if_json
from domain.common.jsontext import dumps

MAX_DIFFERENCES = 100
_ABSENT = object()


class DifferenceKind(Choice):
    """How a part of the observed value differs from the expected one."""

    CHANGED = "changed", "Both have it, with different values."
    MISSING = "missing", "It was only expected."
    UNEXPECTED = "unexpected", "It was only observed."


class Difference(BaseModel):
    """A part in which a report's observed and expected values differ."""

    path: str = Field(description="Such as `trades[2].units`; empty for the whole value.")
    kind: DifferenceKind = Field(description="`missing` was only expected, and `unexpected` only observed.")
    observed: Any = Field(description="That part of the observed value.")
    expected: Any = Field(description="That part of the expected value.")


def differences(observed: Any, expected: Any, limit: int = MAX_DIFFERENCES) -> list[Difference]:
    """Compare two values. Unexpected fields come last, since reporters seldom list every field that they expect."""
    if expected is None:
        return []
    found = islice(_compare("", decode_if_json(observed), decode_if_json(expected)), 10 * limit)
    return sorted(found, key=lambda difference: difference.kind is DifferenceKind.UNEXPECTED)[:limit]


def _compare(path: str, observed: Any, expected: Any) -> Iterator[Difference]:
    if isinstance(observed, dict) and isinstance(expected, dict):
        for key in expected | observed:
            yield from _compare(_child(path, key), observed.get(key, _ABSENT), expected.get(key, _ABSENT))
    elif isinstance(observed, list) and isinstance(expected, list):
        for index, pair in enumerate(zip_longest(observed, expected, fillvalue=_ABSENT)):
            yield from _compare(f"{path}[{index}]", *pair)
    elif observed is _ABSENT:
        yield Difference(path=path, kind=DifferenceKind.MISSING, observed=None, expected=expected)
    elif expected is _ABSENT:
        yield Difference(path=path, kind=DifferenceKind.UNEXPECTED, observed=observed, expected=None)
    elif not _same(observed, expected):
        yield Difference(path=path, kind=DifferenceKind.CHANGED, observed=observed, expected=expected)


def _child(path: str, key: str) -> str:
    if not key.isidentifier():
        return f"{path}[{dumps(key).decode()}]"
    return f"{path}.{key}" if path else key


def _same(observed: Any, expected: Any) -> bool:
    # To Python, true equals 1, and the float 0.1 differs from the decimal 0.10.
    if isinstance(observed, bool) or isinstance(expected, bool):
        return observed is expected
    if isinstance(observed, int | float | Decimal) and isinstance(expected, int | float | Decimal):
        return Decimal(str(observed)) == Decimal(str(expected))
    return bool(observed == expected)
