"""Sanitizing of text and JSON values for Postgres, with a record of each change."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from backchannel_client.redaction import has_hint, redact, redact_json
from domain.common.errors import InvalidInput, TooLarge
from domain.common.jsontext import MAX_DIGITS, OversizedNumber, dumps, printed_digits
from domain.privacy.scrubbing import map_texts

MAX_JSON_DEPTH = 64
MAX_JSON_BYTES = 256 * 1024

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Python prints floats in this range as Postgres does, with no exponent.
_MIN_PLAIN_FLOAT, _MAX_PLAIN_FLOAT = 1e-4, 1e16
_MIN_OVERSIZED_INTEGER = 10**MAX_DIGITS
WAS_REDACTED = "a credential was redacted"
WAS_SCRUBBED = "personal data was scrubbed"


def storable(text: str) -> str:
    """Replace NUL and lone surrogates, which Postgres cannot store, with U+FFFD."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


class Repairer:
    def __init__(self, *, redacting: bool, scrub: Callable[[str], str] | None = None) -> None:
        self.repairs: list[str] = []
        # The approximate size in bytes of all the values processed.
        self.size = 0
        self._redacting = redacting
        self._scrub = scrub
        self._bytes_left = 0

    def record(self, field: str, repair: str) -> None:
        if (entry := f"{field}: {repair}") not in self.repairs:
            self.repairs.append(entry)

    def text(self, text: str, field: str, limit: int | None = None) -> str:
        """A text that was within `limit` stays so, though what replaces a secret or an address may be longer."""
        self.size += len(text)
        repaired = self._storable(text, field)
        if self._redacting and (redacted := redact(repaired)) != repaired:
            self.record(field, WAS_REDACTED)
            repaired = redacted
        if self._scrub and (scrubbed := self._scrub(repaired)) != repaired:
            self.record(field, WAS_SCRUBBED)
            repaired = scrubbed
        return repaired[:limit] if limit and len(text) <= limit else repaired

    def json(self, value: object, field: str) -> Any:
        repaired = self._within_limits(value, field)
        if self._redacting and has_hint(dumps(repaired).decode()) and (redacted := redact_json(repaired)) != repaired:
            self.record(field, WAS_REDACTED)
            repaired = self._within_limits(redacted, field)
        if self._scrub and (scrubbed := map_texts(repaired, self._scrub)) != repaired:
            self.record(field, WAS_SCRUBBED)
            repaired = self._within_limits(scrubbed, field)
        self.size += MAX_JSON_BYTES - self._bytes_left
        return repaired

    def _storable(self, text: str, field: str) -> str:
        if (repaired := storable(text)) != text:
            self.record(field, "NUL or a lone surrogate became U+FFFD")
        return repaired

    def _within_limits(self, value: object, field: str) -> Any:
        self._bytes_left = MAX_JSON_BYTES
        return self._value(value, field, depth=0)

    def _value(self, value: Any, field: str, depth: int) -> Any:
        """Repair a value, and count its size as Postgres prints it. The usual kinds come first and make few calls."""
        kind = type(value)
        if kind is str:
            value = self._storable(value, field)
            size = len(dumps(value))
        elif kind is float and (value == 0 or _MIN_PLAIN_FLOAT <= abs(value) < _MAX_PLAIN_FLOAT):
            size = len(repr(value))
        elif kind is bool or value is None or (kind is int and abs(value) < _MIN_OVERSIZED_INTEGER):
            size = len(str(value))
        elif isinstance(value, (list, tuple, dict, Mapping)):
            if depth == MAX_JSON_DEPTH:
                raise TooLarge(f"{field} may be nested {MAX_JSON_DEPTH} levels deep at most.", field)
            # Two brackets, and ", " between members.
            size = 2 * (len(value) or 1)
            if isinstance(value, (list, tuple)):
                value = [self._value(item, field, depth + 1) for item in value]
            else:
                value = self._object(value, field, depth + 1)
        elif isinstance(value, str):
            if kind is OversizedNumber:
                self.record(field, f"a number of over {MAX_DIGITS} digits became a string")
            return self._value(str(value), field, depth)
        elif isinstance(value, (int, float, Decimal)):
            exact = Decimal(repr(value) if kind is float else value)
            if not exact.is_finite():
                self.record(field, "NaN or Infinity became a string")
                return self._value(str(exact), field, depth)
            if kind is not float and printed_digits(exact) > MAX_DIGITS:
                return self._value(OversizedNumber(exact), field, depth)
            size = len(f"{exact:f}")
        else:
            raise InvalidInput(f"{field} must be a JSON value.", field)
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise TooLarge(f"{field} may be {MAX_JSON_BYTES // 1024} KiB of JSON at most.", field)
        return value

    def _object(self, members: Mapping[str, object], field: str, depth: int) -> dict[str, Any]:
        repaired: dict[str, Any] = {}
        for given_key, value in members.items():
            key = self._storable(given_key, field)
            # Two keys can become one by repair, and both values must survive.
            while key in repaired:
                key = f"{key} ({len(repaired) + 1})"
            self._bytes_left -= len(dumps(key)) + len(": ")
            repaired[key] = self._value(value, field, depth)
        return repaired
