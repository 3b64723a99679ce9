"""A page of reports, as the address asks for it. Every page that lists reports goes through here."""

from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from pydantic.alias_generators import to_camel
from starlette.requests import Request

from dashboard.formats import json_text
from dashboard.links import amended
from dashboard.page import Moved
from domain.common.identifiers import as_uuid
from domain.common.inputs import Choice
from domain.common.paging import MAX_PAGE_SIZE, Page, PageRequest
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.models import Feedback
from resolvers.context import Context
from resolvers.feedback.read import list_feedback

PAGE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Listing:
    page: Page[Feedback]
    # The list's own filter, and the cursor at which it was read, as GraphQL variables.
    stream: dict[str, Any]
    previous: str | None
    next: str | None


async def read_listing(
    ctx: Context, request: Request, filter: FeedbackFilter, sort: FeedbackSort, *, total: int | None = None
) -> Listing:
    """A `total` that is known already spares counting."""
    given = request.query_params
    place = {"last": PAGE_SIZE, "before": given["previous"]} if given.get("previous") else {"first": PAGE_SIZE}
    wanted = PageRequest.parse(place | {"after": given.get("next")})
    read = await list_feedback(ctx, filter, sort, wanted, with_total=total is None)
    if wanted.backwards and not read.page.has_previous:
        # Back at the start. With a cursor in its address, the page would stay put as new reports arrived above it.
        raise Moved(amended(request))
    page = read.page if total is None else replace(read.page, total=total)
    return Listing(
        page,
        {"filter": graphql_filter(filter), "after": read.stream_cursor},
        previous=amended(request, previous=page.start_cursor) if page.has_previous else None,
        next=amended(request, next=page.end_cursor) if page.has_next else None,
    )


def graphql_filter(filter: FeedbackFilter) -> dict[str, object]:
    return {to_camel(name): _graphql_value(getattr(filter, name)) for name in sorted(filter.narrowed_by)}


def _graphql_value(value: object) -> object:
    if isinstance(value, tuple):
        return [_graphql_value(each) for each in value]
    # As text, a context keeps the numbers that JavaScript would round.
    return value.name if isinstance(value, Choice) else json_text(value) if isinstance(value, dict) else value


def wanted_ids(request: Request) -> list[UUID]:
    """The rows that a browser is holding still, and wants afresh."""
    return [as_uuid(given) for given in request.query_params.get("ids", "").split(",")[:MAX_PAGE_SIZE]]
