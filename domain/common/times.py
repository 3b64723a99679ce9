"""Parse ISO 8601 and Unix times, and convert times to and from microseconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# As seconds this is the year 5138, and as milliseconds 1973.
_MIN_MILLISECONDS = 10**11
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPACT_DATE = re.compile(r"(19|20)[0-9]{6}")
# In a query string, an unescaped plus sign arrives as a space.
_PLUS_READ_AS_SPACE = re.compile(r"(:[0-9]{2}(?:[.,][0-9]+)?) ([0-9]{2}(?::?[0-9]{2})?)$")
_SPACE_BEFORE_ZONE = re.compile(r" (?=[+-][0-9]{2}(?::?[0-9]{2})?$|Z$)")


def parse_time(value: object) -> datetime:
    """Return the time in UTC, or raise ValueError. A time with no zone is taken as UTC."""
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str):
            value = _parse_text(value.strip().upper())
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            seconds = float(value)
            return UNIX_EPOCH + timedelta(seconds=seconds / 1000 if abs(seconds) >= _MIN_MILLISECONDS else seconds)
    raise ValueError("must be an ISO 8601 time or date, or Unix seconds or milliseconds")


def _parse_text(text: str) -> datetime | float:
    if _NUMBER.fullmatch(text) and not _COMPACT_DATE.fullmatch(text):
        return float(text)
    text = _SPACE_BEFORE_ZONE.sub("", text.replace("UTC", "Z"))
    return datetime.fromisoformat(_PLUS_READ_AS_SPACE.sub(r"\1+\2", text))


def to_microseconds(moment: datetime) -> int:
    return (moment - UNIX_EPOCH) // timedelta(microseconds=1)


def from_microseconds(microseconds: int) -> datetime:
    return UNIX_EPOCH + timedelta(microseconds=microseconds)
