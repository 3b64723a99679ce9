"""JSON that keeps every digit of a number, and takes whatever Python value a caller has at hand."""

import json
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

_decoder = json.JSONDecoder(parse_float=Decimal)


def loads(text: bytes | str) -> Any:
    """The value, or None if `text` is not JSON."""
    try:
        return _decoder.decode(text.decode(errors="replace") if isinstance(text, bytes) else text)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def dumps(value: Any) -> str:
    """One line. A value that JSON has no form for becomes its text."""
    if isinstance(value, Enum):
        return dumps(value.value)
    if isinstance(value, str):
        # Only a lone surrogate fails to encode, and its Python escape is also its JSON escape.
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, Decimal) and value.is_finite():
        return str(value)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{dumps(str(name))}:{dumps(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ",".join(dumps(item) for item in value) + "]"
    if is_dataclass(value) and not isinstance(value, type):
        return dumps(asdict(value))
    return dumps(value.isoformat() if isinstance(value, date) else str(value))


def dig(value: Any, *path: str) -> Any:
    """The member at `path`, or None wherever a peer sent another shape."""
    for name in path:
        value = value.get(name) if isinstance(value, Mapping) else None
    return value
