"""The time zone in which a request's page shows times: UTC, or the one that the browser has put in a cookie."""

from contextvars import ContextVar
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.requests import Request

_COOKIE = "backchannel_zone"
# Imported Jinja macros cannot see a page's values, so the zone is passed beside them.
_zone = ContextVar[tzinfo]("zone", default=UTC)


def use_zone_of(request: Request) -> None:
    try:
        _zone.set(ZoneInfo(request.cookies.get(_COOKIE, "UTC")))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        _zone.set(UTC)


def viewer_zone() -> tzinfo:
    return _zone.get()


def local(moment: datetime) -> datetime:
    try:
        return moment.astimezone(viewer_zone())
    except OverflowError:
        return moment
