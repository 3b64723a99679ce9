"""Makes texts and JSON values storable, and records what that took."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from domain.common.errors import InvalidInput, TooLarge
from domain.common.jsontext import MAX_DIGITS, OversizedNumber, dumps, printed_digits
from domain.feedback.redaction import REDACTED, names_a_secret, redact

MAX_JSON_DEPTH = 64
MAX_JSON_BYTES = 256 * 1024

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Python prints these as Postgres does, with no exponent.
_PLAIN_FLOATS = (1e-4, 1e16)
_LEAST_OVERSIZED_INTEGER = 10**MAX_DIGITS


def storable(text: str) -> str:
    """Postgres can hold neither NUL nor a lone surrogate."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


class Repairer:
    def __init__(self, *, redacting: bool) -> None:
        self.repairs: list[str] = []
        # Roughly how large all that it has handled is.
        self.size = 0
        self._redacting = redacting
        self._bytes_left = 0

    def record(self, field: str, repair: str) -> None:
        if (entry := f"{field}: {repair}") not in self.repairs:
            self.repairs.append(entry)

    def text(self, text: str, field: str) -> str:
        self.size += len(text)
        if (mended := storable(text)) != text:
            self.record(field, "NUL or a lone surrogate became U+FFFD")
        if self._redacting and (redacted := redact(mended)) is not mended:
            return self._hidden(mended, redacted, field)
        return mended

    def json(self, value: object, field: str) -> Any:
        self._bytes_left = MAX_JSON_BYTES
        mended = self._value(value, field, depth=0)
        self.size += MAX_JSON_BYTES - self._bytes_left
        return mended

    def _hidden(self, text: str, redacted: str, field: str) -> str:
        if redacted != text:
            self.record(field, "a credential was redacted")
        return redacted

    def _value(self, value: object, field: str, depth: int) -> Any:
        if isinstance(value, OversizedNumber):
            self.record(field, f"a number of over {MAX_DIGITS} digits became a string")
            value = str(value)
        if isinstance(value, str):
            return self._printed(self.text(value, field), field)
        if value is None or isinstance(value, bool):
            return self._printed(value, field)
        if isinstance(value, (int, float, Decimal)):
            return self._number(value, field)
        if not isinstance(value, (dict, list, tuple, Mapping)):
            raise InvalidInput(f"{field} must be a JSON value.", field)
        if depth == MAX_JSON_DEPTH:
            raise TooLarge(f"{field} may be nested {MAX_JSON_DEPTH} levels deep at most.", field)
        # Two brackets, and ", " between members.
        self._spend(2 * max(len(value), 1), field)
        if isinstance(value, Mapping):
            return self._object(value, field, depth + 1)
        return [self._value(item, field, depth + 1) for item in value]

    def _object(self, members: Mapping[str, object], field: str, depth: int) -> dict[str, Any]:
        mended: dict[str, Any] = {}
        for given_key, value in members.items():
            key = self.text(given_key, field)
            # Two keys can become one by repair, and both values must survive.
            while key in mended:
                key = f"{key} ({len(mended) + 1})"
            if self._redacting and isinstance(value, str) and value and names_a_secret(key):
                value = self._hidden(value, REDACTED, field)
            self._spend(len(dumps(key)) + len(": "), field)
            mended[key] = self._value(value, field, depth)
        return mended

    def _number(self, number: int | float | Decimal, field: str) -> object:
        if isinstance(number, int):
            if abs(number) >= _LEAST_OVERSIZED_INTEGER:
                return self._value(OversizedNumber(Decimal(number)), field, 0)
            return self._printed(number, field)
        if type(number) is float and _PLAIN_FLOATS[0] <= abs(number) < _PLAIN_FLOATS[1]:
            self._spend(len(repr(number)), field)
            return number
        exact = Decimal(str(number))
        if not exact.is_finite():
            self.record(field, "NaN or Infinity became a string")
            return self._printed(str(exact), field)
        if printed_digits(exact) > MAX_DIGITS:
            return self._value(OversizedNumber(exact), field, 0)
        self._spend(len(f"{exact:f}"), field)
        return number

    def _printed(self, value: object, field: str) -> object:
        self._spend(len(dumps(value)), field)
        return value

    def _spend(self, printed_bytes: int, field: str) -> None:
        self._bytes_left -= printed_bytes
        if self._bytes_left < 0:
            raise TooLarge(f"{field} may be {MAX_JSON_BYTES // 1024} KiB of JSON at most.", field)
