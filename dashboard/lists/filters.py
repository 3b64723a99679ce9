"""Read a list's filters from its address. Beyond the API's, it takes a period and times in the viewer's zone."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Generic, Literal
from urllib.parse import urlencode

from starlette.datastructures import MultiDict
from starlette.requests import Request

from dashboard.links import PAGING, link_with, view_parameters
from dashboard.page import Redirect, View
from dashboard.zones import viewer_zone
from domain.common.errors import BackchannelError
from domain.common.inputs import Input
from domain.feedback.breakdown import Bucket
from domain.feedback.filters import MAX_SEARCH
from domain.feedback.search.query import BROAD
from resolvers.context import Context
from transport.queries import InputT, read_query

_MENU_SIZE = 50
_PERIODS = {"24h": timedelta(hours=24), "7d": timedelta(days=7), "30d": timedelta(days=30)}


class _Times(Input):
    period: Literal["24h", "7d", "30d"] | None = None
    since_date: date | None = None
    since_time: time = time()
    before_date: date | None = None
    before_time: time = time()


@dataclass(frozen=True, slots=True)
class Filters(Generic[InputT]):
    query: InputT
    # The address's parameters as they were typed, which the page's forms show and send again.
    given: dict[str, str]
    # What is wrong with each parameter that was left out of the query.
    problems: dict[str, str]
    max_search: int = MAX_SEARCH - len(f"{BROAD} ")


def read_filters(request: Request, model: type[InputT], /, **changes: str) -> Filters[InputT]:
    """Leave out the parameters that are invalid, so that one mistake does not cost the other filters."""
    usable, problems = MultiDict(request.query_params), dict[str, str]()
    usable.update(changes)
    while True:
        try:
            return Filters(parse_filters(request, model, usable), view_parameters(request), problems)
        except BackchannelError as error:
            if error.field is None or error.field not in usable:
                raise
            problems[error.field] = error.message
            del usable[error.field]


def parse_filters(request: Request, model: type[InputT], given: MultiDict | None = None) -> InputT:
    given = MultiDict(request.query_params if given is None else given)
    times = _Times.parse(dict(given))
    if times.since_date or times.before_date:
        ends = {
            "since": _instant(times.since_date, times.since_time),
            "before": _instant(times.before_date, times.before_time),
        }
        raise Redirect(link_with(request, **dict.fromkeys(_Times.model_fields), **ends))
    if times.period:
        given["since"] = f"{datetime.now(UTC) - _PERIODS[times.period]:%Y-%m-%dT%H:%M}"
    if given.get("search", "").strip():
        given["search"] = f"{BROAD} {given['search']}"
    # A menu or an export gets the address of its list, with that list's order and position.
    for name in (*_Times.model_fields, *PAGING, "sort", "per_page"):
        if not model.field_named(name):
            given.pop(name)
    return read_query(Request({**request.scope, "query_string": urlencode(given.multi_items()).encode()}), model)


def _instant(day: date | None, clock: time) -> str | None:
    """Write the time with its offset, so that the address means the same to a viewer in another zone."""
    if day is None:
        return None
    return datetime.combine(day, clock, viewer_zone()).isoformat().replace("+00:00", "Z")


async def show_menu(
    model: type[InputT], count: Callable[[Context, InputT], Awaitable[list[Bucket]]], ctx: Context, request: Request
) -> View:
    """List a field's values, counted under the other filters. That can be slow, so it waits for the menu to open."""
    field = request.path_params["field"]
    query = read_filters(request, model, **{field: "", "by": field, "first": str(_MENU_SIZE)}).query
    buckets = await count(ctx, query)
    path = request.url.path.removesuffix(f"/menu/{field}")
    return View("menu.html", {"path": path, "field": field, "buckets": buckets, "is_cut": len(buckets) == _MENU_SIZE})
