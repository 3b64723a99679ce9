"""Parse ISO 8601 and Unix times, and convert times to and from microseconds."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Unix times are read from 1973 on. A smaller number is more likely a year, a month or a duration.
_SECONDS = range(10**8, 10**11)
_MILLISECONDS = range(10**11, 10**13)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?(E[+-]?[0-9]+)?")
_COMPACT_TIME = re.compile(r"^((?:19|2[01])[0-9]{6})([0-9]{4}|[0-9]{6})(?![0-9])")
_COMPACT_DATE = re.compile(r"((?:19|2[01])[0-9]{6})(?:\.0+)?")
_COMPACT_HOUR = re.compile(r"20[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([01][0-9]|2[0-3])")
# In a query string, an unescaped plus sign arrives as a space.
_PLUS_READ_AS_SPACE = re.compile(r"(:[0-9]{2}(?:[.,][0-9]+)?) ([0-9]{2}(?::?[0-9]{2})?)$")
_SPACE_BEFORE_ZONE = re.compile(r" (?=[+-][0-9]{2}(?::?[0-9]{2})?$|Z$)")


def parse_time(value: object) -> datetime:
    """Return the time in UTC, or raise ValueError. A time with no zone is taken as UTC."""
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str | int | float | Decimal):
            value = _parse_text(str(value).strip().upper())
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    raise ValueError("must be an ISO 8601 time or date, or Unix seconds or milliseconds")


def _parse_text(text: str) -> datetime:
    text = date[1] if (date := _COMPACT_DATE.fullmatch(text)) else _COMPACT_TIME.sub(r"\1T\2", text)
    if not date and _NUMBER.fullmatch(text):
        return _parse_unix(float(text))
    text = _SPACE_BEFORE_ZONE.sub("", text.replace("UTC", "Z"))
    return datetime.fromisoformat(_PLUS_READ_AS_SPACE.sub(r"\1+\2", text))


def _parse_unix(number: float) -> datetime:
    if int(number) in _MILLISECONDS:
        return UNIX_EPOCH + timedelta(milliseconds=number)
    if number and int(number) not in _SECONDS:
        raise ValueError(number)
    moment = UNIX_EPOCH + timedelta(seconds=number)
    # 2026022310 is an hour in 2026, and a second in 2034.
    if moment.year > datetime.now(UTC).year + 1 and _COMPACT_HOUR.fullmatch(str(int(number))):
        raise ValueError(number)
    return moment


def to_microseconds(moment: datetime) -> int:
    return (moment - UNIX_EPOCH) // timedelta(microseconds=1)


def from_microseconds(microseconds: int) -> datetime:
    return UNIX_EPOCH + timedelta(microseconds=microseconds)
