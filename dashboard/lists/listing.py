"""Read the page of reports that a request asks for. Every page that lists reports uses this."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from pydantic.alias_generators import to_camel
from starlette.requests import Request

from dashboard.formats import HEADLINE_LENGTH, json_text
from dashboard.links import link_with
from dashboard.page import Redirect, View
from domain.common.errors import InvalidInput
from domain.common.filters import Criteria
from domain.common.identifiers import as_uuid
from domain.common.inputs import Choice
from domain.common.paging import MAX_PAGE_SIZE, NumberedPage, Page, PageRequest
from domain.feedback.filters import EVERYTHING, FeedbackFilter, FeedbackSort
from domain.feedback.projection import ALL_FIELDS, JSON_FIELDS, Projection
from resolvers.context import Context
from resolvers.feedback.read import page_feedback

PAGE_SIZE = 50
# In place of a cursor, this asks for the last page.
_END = "end"
# The columns that a row shows. One extra character is read, to tell whether the headline was cut short.
ROW = Projection(ALL_FIELDS - JSON_FIELDS, description_length=HEADLINE_LENGTH + 1)


@dataclass(frozen=True, slots=True)
class Listing:
    # A page of reports or of timeline entries. In both cases, `total` counts only reports.
    page: Page[Any]
    # The subscription's GraphQL variables: the list's filter, and the cursor at which it was read.
    stream: dict[str, Any]
    previous: str | None
    next: str | None


async def read_listing(
    ctx: Context, request: Request, filter: FeedbackFilter, sort: FeedbackSort, *, total: int | None = None
) -> Listing:
    """Read one page. Pass `total` if it is already known, to skip the count."""
    read = await page_feedback(ctx, filter, sort, requested_page(request), with_total=total is None, projection=ROW)
    page = read if total is None else replace(read, total=total)
    return as_listing(request, page, {"filter": graphql_filter(filter), "after": read.stream_cursor})


def requested_page(request: Request) -> PageRequest:
    if previous := request.query_params.get("previous"):
        return PageRequest.parse({"last": PAGE_SIZE, "before": None if previous == _END else previous})
    return PageRequest.parse({"first": PAGE_SIZE, "after": request.query_params.get("next")})


def as_listing(request: Request, page: Page[Any], stream: dict[str, Any]) -> Listing:
    requested = requested_page(request)
    if requested.backwards and not page.has_previous:
        # Drop the cursor on the first page. With it, the page would not show new reports as they arrive.
        raise Redirect(link_with(request))
    if requested.after and not page.nodes:
        raise Redirect(link_with(request, previous=_END))
    return Listing(
        page,
        stream,
        previous=link_with(request, previous=page.start_cursor) if page.has_previous else None,
        next=link_with(request, next=page.end_cursor) if page.has_next else None,
    )


async def read_stream(ctx: Context, filter: Criteria) -> dict[str, Any]:
    """Return a `Listing.stream` for a list that is about to be read, so that no change falls between the two."""
    empty = await page_feedback(ctx, EVERYTHING, FeedbackSort.CREATED_AT_DESC, PageRequest(first=0), projection=ROW)
    return {"filter": graphql_filter(filter), "after": empty.stream_cursor}


def leave_empty_page(request: Request, view: View) -> None:
    """Redirect from a numbered page that lies past the end of its list, as after triage, to the last."""
    page = view.values.get("page")
    if isinstance(page, NumberedPage) and page.page > max(page.pages, 1):
        raise Redirect(link_with(request, page=page.pages if page.pages > 1 else None))


def graphql_filter(filter: Criteria) -> dict[str, object]:
    return {
        to_camel(name.removesuffix("_")): _graphql_value(getattr(filter, name)) for name in sorted(filter.narrowed_by)
    }


def _graphql_value(value: object) -> object:
    if isinstance(value, Criteria):
        return graphql_filter(value)
    if isinstance(value, tuple):
        return [_graphql_value(each) for each in value]
    # A context is sent as JSON text, because JavaScript would round its large numbers.
    return value.name if isinstance(value, Choice) else json_text(value) if isinstance(value, dict) else value


def requested_ids(request: Request) -> list[UUID]:
    """Return the ids of the rows that the browser asks about, such as those of a paused list."""
    ids = request.query_params.get("ids", "").split(",")
    if len(ids) > MAX_PAGE_SIZE:
        raise InvalidInput(f"Choose {MAX_PAGE_SIZE} at most.", "ids")
    return list(map(as_uuid, ids))
