"""Parse numbers and times as spreadsheets and people write them, and refuse ambiguous ones with the fix."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unicodedata import normalize

import dateutil.parser

from domain.common.errors import InvalidInput
from domain.common.times import parse_time
from domain.transfer.rows import DateOrder, Notation

_SHOWN_CHARACTERS = 80
_MAX_NUMBER_LENGTH = 200
_MAX_CLOCK_SKEW = timedelta(minutes=10)

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_POINT_DECIMAL = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '’])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]+)?")  # noqa: RUF001
_COMMA_DECIMAL = re.compile(
    r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}([. ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?"
)
_ACCOUNTING_NEGATIVE = re.compile(r"\(([0-9].*)\)|([0-9].*)-")
# A spreadsheet shows a long number as 1.77105E+12, and saves what it shows.
_ROUNDED = re.compile(r"[+-]?[0-9][.,]([0-9]{2,5})E\+(09|[1-9][0-9])")

# Days since 1900 or 1904, from the 1950s to the 2110s. As Unix seconds they would all fall on 1 January 1970.
_DATE_SERIALS = (20_000, 80_000)
# dateutil guesses missing parts and centuries, and inverts the sign of GMT+1, so it only gets these parts.
_MONTH = r"(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*\.?"
_COMPLETE_DATE = re.compile(
    rf"""(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,?\s)?
    (?P<date> [1-9]\d{{3}}[/.-]\d\d?[/.-]\d\d? | (?P<first>\d\d?)(?P<separator>[/.-])\d\d?(?P=separator)[1-9]\d{{3}}
        | (?:\d\d?[\s/-]{_MONTH}[\s/-] | {_MONTH}\s\d\d?,?\s)[1-9]\d{{3}} )
    (?:(?:,?\s|\sAT\s|[T:]) (?P<time> (?P<hour>\d\d?):\d\d(?::\d\d(?:[.,]\d+)?)? ) \s?(?P<meridiem>[AP]M)?
        \s?(?:Z | (?:UTC|GMT)? (?:(?P<zone>[+-][\d:]+) (?:\s\([^()]+\))?)?) )?""",
    re.VERBOSE,
)


def bad_value(column: str, value: object, complaint: str) -> InvalidInput:
    text = str(value)
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    return InvalidInput(f"{column} is {shown!r}, which {complaint}.", column)


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def read_number(
    value: object, column: str, notation: Notation, likely: Callable[[Decimal], bool] = lambda _: True
) -> Decimal:
    """Parse an exact number. If text such as `1,234` has two interpretations, `likely` may rule one out."""
    text = _normalize_number(str(value))
    if isinstance(value, str) and (rounded := _ROUNDED.fullmatch(text)) and len(rounded[1]) < int(rounded[2]):
        raise bad_value(column, value, "a spreadsheet has rounded. Format the column as text, and save every digit")
    candidates = _interpretations(text, notation) if len(text) <= _MAX_NUMBER_LENGTH else set()
    if not candidates:
        raise bad_value(column, value, "is not a number. Write digits alone, such as 87 or 99.5")
    if len(candidates) > 1:
        candidates = set(filter(likely, candidates)) or candidates
    if len(candidates) > 1:
        small, large = sorted(candidates, key=abs)
        raise bad_value(column, value, f"could be {small} or {large}. Write {small}0 or {large}")
    return candidates.pop()


def _normalize_number(text: str) -> str:
    text = normalize("NFKC", text).strip().replace("\u2212", "-").removeprefix("'")
    negative = _ACCOUNTING_NEGATIVE.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _interpretations(text: str, notation: Notation) -> set[Decimal]:
    candidates = set()
    if _PLAIN.fullmatch(text):
        candidates.add(Decimal(text))
        if not notation.decimal_comma:
            return candidates
    elif grouped := _POINT_DECIMAL.fullmatch(text):
        candidates.add(Decimal(text.replace(grouped[1], "")))
    if _COMMA_DECIMAL.fullmatch(text):
        candidates.add(Decimal(text.replace(".", "").replace(" ", "").replace(",", ".")))
    return candidates


def read_whole(value: object, column: str, notation: Notation, maximum: int) -> int:
    """Parse an integer from 0 to `maximum`."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= _MAX_NUMBER_LENGTH:
        whole = int(value)
    elif is_whole(number := read_number(value, column, notation, is_whole)):
        whole = int(number)
    else:
        raise bad_value(column, value, "is not a whole number")
    if not 0 <= whole <= maximum:
        raise bad_value(column, value, f"is not between 0 and {maximum}")
    return whole


def read_time(value: object, column: str, notation: Notation) -> datetime:
    """Parse any time that `parse_time` accepts, or a date as spreadsheets write it."""
    text = normalize("NFKC", str(value)).strip()
    if ":" not in text and _interpretations(_normalize_number(text), notation):
        number = read_number(value, column, notation, is_whole)
        if _DATE_SERIALS[0] <= number <= _DATE_SERIALS[1]:
            raise bad_value(column, value, "looks like a spreadsheet's day number. Format the column as yyyy-mm-dd")
        text = f"{number:f}"
    with suppress(ValueError):
        return parse_time(text)
    with suppress(ValueError, OverflowError):
        return parse_time(_parse_date(text, column, notation.date_order))
    raise bad_value(column, value, "is not a time. Write it like 2026-02-23T10:00:00Z, or as Unix seconds")


def refuse_future(moment: datetime, column: str) -> datetime:
    """Refuse a time that would keep its row at the top of every list."""
    if moment > datetime.now(UTC) + _MAX_CLOCK_SKEW:
        complaint = "is in the future. Check the year and the order of day and month. A time with no zone is UTC"
        raise bad_value(column, moment.isoformat(), complaint)
    return moment


def _parse_date(text: str, column: str, order: DateOrder | None) -> datetime:
    parts = _COMPLETE_DATE.fullmatch(" ".join(text.upper().split()))
    if parts is None:
        raise ValueError(text)
    # Locales that put the month first never separate the parts with points.
    day_first = bool(parts["first"]) and (order is DateOrder.DAY_FIRST if order else parts["separator"] == ".")
    # dateutil rejects a redundant PM, as in 15:04 PM.
    meridiem = parts["meridiem"] if int(parts["hour"] or 0) <= 12 else None
    words = filter(None, [parts["date"], parts["time"], meridiem, parts["zone"]])
    moment = dateutil.parser.parse(" ".join(words), dayfirst=day_first)
    if parts["first"] and not (order or day_first) and moment.month != moment.day <= 12:
        raise bad_value(column, text, "could have the day or the month first. Pass --date-order dmy or mdy")
    # dateutil treats `dayfirst` as a hint, and swaps the parts if they do not fit it.
    if parts["first"] and order and int(parts["first"]) != (moment.day if day_first else moment.month):
        raise ValueError(text)
    return moment
