"""Template helpers that format numbers, times, text and chart dimensions."""

import math
from datetime import UTC, datetime, timedelta

from dashboard.zones import local
from domain.common.jsontext import dumps

HEADLINE_LENGTH = 400
_AGES = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def number(value: float) -> str:
    return f"{value:,}"


def compact(value: float) -> str:
    """Abbreviate a number to at most five characters."""
    for suffix, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def rate(share: float | None) -> str:
    if share is None:
        return "-"
    # Rounding must not turn some into none or all.
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def milliseconds(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{round(value, 2):.3g} ms" if value < 999.5 else f"{value / 1000:,.1f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def headline(text: str, length: int = HEADLINE_LENGTH) -> str:
    """Truncate text to the most that a row could show."""
    return text if len(text) <= length else f"{text[:length]}…"


def age(moment: datetime) -> str:
    span = datetime.now(UTC) - moment
    if abs(span) < timedelta(minutes=1):
        return "just now"
    return f"{duration(span)} ago" if span > timedelta() else f"in {duration(-span)}"


def duration(span: timedelta) -> str:
    seconds = span.total_seconds()
    return next((f"{seconds // size:.0f}{unit}" for unit, size in _AGES if seconds >= size), f"{seconds:.0f}s")


def day(moment: datetime) -> str:
    return f"{moment:%b} {moment.day}"


def exact(moment: datetime) -> str:
    moment = local(moment)
    return f"{day(moment)}, {moment.year}, {moment:%H:%M:%S} {zone_name(moment)}"


def zone_name(moment: datetime) -> str:
    """Return the abbreviation of the moment's zone, such as CET, or UTC+04 for a zone that has none."""
    name = f"{moment:%Z}"
    return name if name.isalpha() else f"UTC{name}"


def bucket_names(start: datetime, *, hourly: bool) -> tuple[str, str]:
    """Return the short and the full name of a chart's bucket. Counts are kept by UTC day, so only hours are local."""
    start = local(start) if hourly else start
    return f"{start:%H:%M}" if hourly else day(start), f"{day(start)}, {start:%H:%M} {zone_name(start)}"


def json_text(value: object) -> str:
    """Serialize a value as JSON without rounding numbers."""
    return dumps(value).decode()


def axis_top(highest: float) -> float:
    """Round `highest` up to an axis maximum whose half is also a round whole number."""
    if highest <= 2:
        return 2
    magnitude: int = 10 ** math.floor(math.log10(highest))
    steps = (1, 2, 4, 6, 8, 10) if magnitude == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return next(round(step * magnitude) for step in steps if round(step * magnitude) >= highest)


def percent(part: float, whole: float, least: float = 0) -> str:
    """Format a fraction as an SVG length. `least` is the minimum for a nonzero value, to keep it visible."""
    return f"{max(100 * part / whole, least) if part and whole else 0:.2f}%"


_FILTERS = (number, compact, rate, milliseconds, counted, label, headline, age, duration, day, exact, json_text)
FILTERS = {function.__name__: function for function in (*_FILTERS, local, zone_name)}
