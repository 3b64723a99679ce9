"""Numbers and times as spreadsheets and people write them. What could mean two things is refused, with the fix."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from unicodedata import normalize

from domain.common.errors import InvalidInput
from domain.common.times import parse_time
from domain.transfer.rows import DateOrder, Notation

_SHOWN_CHARACTERS = 80
_LONGEST_NUMBER = 200

_PLAIN = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_POINT_DECIMAL = re.compile(r"[+-]?[1-9][0-9]{0,2}([, '’])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]+)?")  # noqa: RUF001
_COMMA_DECIMAL = re.compile(
    r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}([. ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?"
)
_ACCOUNTANTS_MINUS = re.compile(r"\(([0-9].*)\)|([0-9].*)-")
# A spreadsheet shows a long number as 1.77105E+12, and saves what it shows.
_ROUNDED = re.compile(r"[+-]?[0-9][.,]([0-9]{2,5})E\+(09|[1-9][0-9])")

# Days since 1900 or 1904, from the 1950s to the 2110s. As Unix seconds they would all fall on 1 January 1970.
_DATE_SERIALS = (20_000, 80_000)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_CLOCK = r"(?:(?:,? | at |t)(?P<clock>[0-9]{1,2}:.*))?"
_YEAR_FIRST = re.compile(r"(?P<year>[0-9]{4})[/.-](?P<month>[0-9]{1,2})[/.-](?P<day>[0-9]{1,2})" + _CLOCK)
_YEAR_LAST = re.compile(r"(?P<day>[0-9]{1,2})(?P<mark>[/.-])(?P<month>[0-9]{1,2})(?P=mark)(?P<year>[0-9]{4})" + _CLOCK)
_MONTH_NAMED = (
    re.compile(r"(?P<day>[0-9]{1,2})[ -](?P<month>[a-z]{3,9})\.?[ -](?P<year>[0-9]{4})" + _CLOCK),
    re.compile(r"(?P<month>[a-z]{3,9})\.? (?P<day>[0-9]{1,2}),? (?P<year>[0-9]{4})" + _CLOCK),
)
_CLOCK_PARTS = re.compile(r"(?P<hour>[0-9]{1,2})(?P<rest>:[0-9:.,]+) ?(?P<half>[ap]m)? ?(?P<zone>.*)")


def bad_value(column: str, value: object, complaint: str) -> InvalidInput:
    text = str(value)
    shown = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
    return InvalidInput(f"{column} is {shown!r}, which {complaint}.", column)


def is_whole(number: Decimal) -> bool:
    return number == number.to_integral_value()


def read_number(
    value: object, column: str, notation: Notation, likely: Callable[[Decimal], bool] = lambda _: True
) -> Decimal:
    """The exact number. Where `1,234` could be two, `likely` may rule one of them out."""
    text = _tidy_number(str(value))
    if isinstance(value, str) and (rounded := _ROUNDED.fullmatch(text)) and len(rounded[1]) < int(rounded[2]):
        raise bad_value(column, value, "a spreadsheet has rounded. Format the column as text, and save every digit")
    readings = _readings(text, notation) if len(text) <= _LONGEST_NUMBER else set()
    if not readings:
        raise bad_value(column, value, "is not a number. Write digits alone, such as 87 or 99.5")
    if len(readings) > 1:
        readings = set(filter(likely, readings)) or readings
    if len(readings) > 1:
        small, large = sorted(readings, key=abs)
        raise bad_value(column, value, f"could be {small} or {large}. Write {small}0 or {large}")
    return readings.pop()


def _tidy_number(text: str) -> str:
    text = normalize("NFKC", text).strip().replace("\u2212", "-").removeprefix("'")
    negative = _ACCOUNTANTS_MINUS.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _readings(text: str, notation: Notation) -> set[Decimal]:
    readings = set()
    if _PLAIN.fullmatch(text):
        readings.add(Decimal(text))
        if not notation.continental:
            return readings
    elif grouped := _POINT_DECIMAL.fullmatch(text):
        readings.add(Decimal(text.replace(grouped[1], "")))
    if _COMMA_DECIMAL.fullmatch(text):
        readings.add(Decimal(text.replace(".", "").replace(" ", "").replace(",", ".")))
    return readings


def read_whole(value: object, column: str, notation: Notation, most: int) -> int:
    """A whole number from 0 to `most`."""
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) <= _LONGEST_NUMBER:
        whole = int(value)
    elif is_whole(number := read_number(value, column, notation, is_whole)):
        whole = int(number)
    else:
        raise bad_value(column, value, "is not a whole number")
    if not 0 <= whole <= most:
        raise bad_value(column, value, f"is not between 0 and {most}")
    return whole


def read_time(value: object, column: str, notation: Notation) -> datetime:
    """Whatever intake takes, and the dates that spreadsheets write."""
    text = normalize("NFKC", str(value)).strip()
    if ":" not in text and _readings(_tidy_number(text), notation):
        number = read_number(value, column, notation, is_whole)
        if _DATE_SERIALS[0] <= number <= _DATE_SERIALS[1]:
            raise bad_value(column, value, "looks like a spreadsheet's day number. Format the column as yyyy-mm-dd")
        text = f"{number:f}"
    with suppress(ValueError):
        return parse_time(text)
    with suppress(ValueError):
        return parse_time(_as_iso(text, column, notation.date_order))
    raise bad_value(column, value, "is not a time. Write it like 2026-02-23T10:00:00Z, or as Unix seconds")


def _as_iso(given: str, column: str, order: DateOrder | None) -> str:
    text = _WEEKDAY.sub("", " ".join(given.lower().split()), count=1)
    if found := _YEAR_FIRST.fullmatch(text):
        day, month = int(found["day"]), int(found["month"])
    elif found := _YEAR_LAST.fullmatch(text):
        day, month = int(found["day"]), int(found["month"])
        # Nobody who puts the month first writes points between the parts.
        if order is None and found["mark"] != "." and day != month and max(day, month) <= 12:
            raise bad_value(column, given, "could have the day or the month first. Pass --date-order dmy or mdy")
        if order is DateOrder.MONTH_FIRST or (order is None and month > 12):
            day, month = month, day
    elif found := _MONTH_NAMED[0].fullmatch(text) or _MONTH_NAMED[1].fullmatch(text):
        day, month = int(found["day"]), [name.startswith(found["month"]) for name in _MONTHS].index(True) + 1
    else:
        raise ValueError(text)
    return f"{found['year']}-{month:02}-{day:02}T{_clock(found['clock'] or '0:00')}"


def _clock(text: str) -> str:
    parts = _CLOCK_PARTS.fullmatch(text)
    if parts is None:
        raise ValueError(text)
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return f"{hour:02}{parts['rest']}{parts['zone'].replace('gmt', 'z')}"
