"""Sanitizing of text and JSON values for Postgres, with a record of each change."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from domain.common.errors import InvalidInput, TooLarge
from domain.common.jsontext import MAX_DIGITS, OversizedNumber, dumps, printed_digits
from domain.feedback.redaction import REDACTED, is_secret_key, redact

MAX_JSON_DEPTH = 64
MAX_JSON_BYTES = 256 * 1024

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Python prints floats in this range as Postgres does, with no exponent.
_PLAIN_FLOATS = (1e-4, 1e16)
_MIN_OVERSIZED_INTEGER = 10**MAX_DIGITS


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which Postgres cannot store, with U+FFFD."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


class Repairer:
    def __init__(self, *, redacting: bool) -> None:
        self.repairs: list[str] = []
        # The approximate size in bytes of all the values processed.
        self.size = 0
        self._redacting = redacting
        self._bytes_left = 0

    def record(self, field: str, repair: str) -> None:
        if (entry := f"{field}: {repair}") not in self.repairs:
            self.repairs.append(entry)

    def text(self, text: str, field: str) -> str:
        self.size += len(text)
        if (repaired := storable(text)) != text:
            self.record(field, "NUL or a lone surrogate became U+FFFD")
        if self._redacting and (redacted := redact(repaired)) is not repaired:
            return self._record_redaction(repaired, redacted, field)
        return repaired

    def json(self, value: object, field: str) -> Any:
        self._bytes_left = MAX_JSON_BYTES
        repaired = self._value(value, field, depth=0)
        self.size += MAX_JSON_BYTES - self._bytes_left
        return repaired

    def _record_redaction(self, text: str, redacted: str, field: str) -> str:
        if redacted != text:
            self.record(field, "a credential was redacted")
        return redacted

    def _value(self, value: object, field: str, depth: int) -> Any:
        if isinstance(value, OversizedNumber):
            self.record(field, f"a number of over {MAX_DIGITS} digits became a string")
            value = str(value)
        if isinstance(value, str):
            return self._count_encoded(self.text(value, field), field)
        if value is None or isinstance(value, bool):
            return self._count_encoded(value, field)
        if isinstance(value, (int, float, Decimal)):
            return self._number(value, field)
        if not isinstance(value, (dict, list, tuple, Mapping)):
            raise InvalidInput(f"{field} must be a JSON value.", field)
        if depth == MAX_JSON_DEPTH:
            raise TooLarge(f"{field} may be nested {MAX_JSON_DEPTH} levels deep at most.", field)
        # Two brackets, and ", " between members.
        self._count_bytes(2 * max(len(value), 1), field)
        if isinstance(value, Mapping):
            return self._object(value, field, depth + 1)
        return [self._value(item, field, depth + 1) for item in value]

    def _object(self, members: Mapping[str, object], field: str, depth: int) -> dict[str, Any]:
        repaired: dict[str, Any] = {}
        for given_key, value in members.items():
            key = self.text(given_key, field)
            # Two keys can become one by repair, and both values must survive.
            while key in repaired:
                key = f"{key} ({len(repaired) + 1})"
            if self._redacting and isinstance(value, str) and value and is_secret_key(key):
                value = self._record_redaction(value, REDACTED, field)
            self._count_bytes(len(dumps(key)) + len(": "), field)
            repaired[key] = self._value(value, field, depth)
        return repaired

    def _number(self, number: int | float | Decimal, field: str) -> object:
        if isinstance(number, int):
            if abs(number) >= _MIN_OVERSIZED_INTEGER:
                return self._value(OversizedNumber(Decimal(number)), field, 0)
            return self._count_encoded(number, field)
        if type(number) is float and _PLAIN_FLOATS[0] <= abs(number) < _PLAIN_FLOATS[1]:
            self._count_bytes(len(repr(number)), field)
            return number
        exact = Decimal(str(number))
        if not exact.is_finite():
            self.record(field, "NaN or Infinity became a string")
            return self._count_encoded(str(exact), field)
        if printed_digits(exact) > MAX_DIGITS:
            return self._value(OversizedNumber(exact), field, 0)
        self._count_bytes(len(f"{exact:f}"), field)
        return number

    def _count_encoded(self, value: object, field: str) -> object:
        self._count_bytes(len(dumps(value)), field)
        return value

    def _count_bytes(self, size: int, field: str) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise TooLarge(f"{field} may be {MAX_JSON_BYTES // 1024} KiB of JSON at most.", field)
