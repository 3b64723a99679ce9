"""Values as people read them. Each is a filter in the templates."""

from datetime import UTC, datetime, timedelta

from domain.common.jsontext import dumps

_HEADLINE = 400
_AGES = (("y", 365 * 86400), ("mo", 30 * 86400), ("d", 86400), ("h", 3600), ("m", 60))


def number(value: float) -> str:
    return f"{value:,}"


def compact(value: float) -> str:
    """Five characters at most, where space is short."""
    for suffix, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def headline(text: str, length: int = _HEADLINE) -> str:
    """As much of a long text as a row could show."""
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
    return f"{day(moment)}, {moment.year}, {moment:%H:%M:%S} UTC"


def json_text(value: object) -> str:
    """Numbers keep every digit."""
    return dumps(value).decode()


FILTERS = {
    format.__name__: format
    for format in (number, compact, counted, label, headline, age, duration, day, exact, json_text)
}
