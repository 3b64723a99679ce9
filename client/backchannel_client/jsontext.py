"""JSON that keeps numbers exact and can encode any Python value."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from itertools import accumulate
from typing import Any

# Some libraries, web3 among them, raise the recursion limit so far that the process crashes before it is reached.
_MAX_READ_DEPTH = 1000
_MAX_WRITE_DEPTH = 200
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|([\[\]{}])')

_decoder = json.JSONDecoder(parse_float=Decimal)


class TooDeep(ValueError):
    """The value has more levels than allowed, or contains itself."""


def loads(text: bytes | str) -> Any:
    """Decode `text`. Return None if it is not JSON or is nested too deeply."""
    text = text.decode("utf-8-sig", errors="replace") if isinstance(text, bytes) else text
    if sys.getrecursionlimit() > _MAX_READ_DEPTH and _is_too_deep(text):
        return None
    try:
        return _decoder.decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def copy(encoded: str) -> Any:
    """Decode the output of `dumps`, with a Decimal only where a float would be written differently."""
    return json.loads(encoded, parse_float=lambda text: float(text) if repr(float(text)) == text else Decimal(text))


def _is_too_deep(text: str) -> bool:
    steps = (1 if found[1] in "[{" else -1 for found in _STRING_OR_BRACKET.finditer(text) if found[1])
    return any(depth > _MAX_READ_DEPTH for depth in accumulate(steps))


def dumps(value: Any, levels: int = _MAX_WRITE_DEPTH) -> str:
    """Encode `value` on one line, using `str()` for types that JSON lacks."""
    if isinstance(value, Enum):
        return dumps(value.value, levels)
    if isinstance(value, str):
        # Only a lone surrogate fails to encode, and its Python escape is also its JSON escape.
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if is_dataclass(value) and not isinstance(value, type | Mapping):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return dumps(value.isoformat() if isinstance(value, date) else str(value))
    if levels == 0:
        raise TooDeep
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{dumps(str(name))}:{dumps(item, levels - 1)}" for name, item in value.items()) + "}"
    return "[" + ",".join(dumps(item, levels - 1) for item in value) + "]"


def dig(value: Any, *path: str) -> Any:
    """Return the nested member at `path`, or None if any step is missing or not an object."""
    for name in path:
        # The check against an abstract class is slow, and every call passes here several times.
        value = value.get(name) if type(value) is dict or (value is not None and isinstance(value, Mapping)) else None
    return value
