"""The pagination arguments and types that all connections share."""

from functools import lru_cache
from typing import Annotated, Any, Generic, TypeVar

import strawberry
from strawberry import Parent

from domain.common.paging import Page, PageRequest
from schema.common.context import Info, planned
from schema.common.declare import argument, field, omit_unset, resolved
from schema.common.internals import selections

T = TypeVar("T")

_ARGUMENTS = {name: argument(each.description or "") for name, each in PageRequest.model_fields.items()}
First = Annotated[int | None, _ARGUMENTS["first"]]
After = Annotated[str | None, _ARGUMENTS["after"]]
Last = Annotated[int | None, _ARGUMENTS["last"]]
Before = Annotated[str | None, _ARGUMENTS["before"]]


@strawberry.type(description="Where a page lies in its list.")
class PageInfo:
    has_next: bool = strawberry.field(name="hasNextPage", description="Whether the list goes on after this page.")
    has_previous: bool = strawberry.field(name="hasPreviousPage", description="Whether a page comes before this one.")
    start_cursor: str | None = field("The first item's cursor; null if the page is empty.")
    end_cursor: str | None = field("The last item's cursor; null if the page is empty.")


@strawberry.type(description="An item, and its place in a list.")
class Edge(Generic[T]):
    cursor: str = field("For `after` or `before`, with the same sort.")
    node: T = field("The item.")


@strawberry.type
class Connection(Generic[T]):
    """The fields of Relay's connections. Resolvers return the domain's `Page`, from which they are read."""

    nodes: list[T] = field("The page's items.")

    @resolved("The page's items, each with its cursor.")
    @staticmethod
    def edges(page: Parent[Page[Any]]) -> list[Edge[T]]:
        return [Edge(cursor=page.cursor_of(node), node=node) for node in page.nodes]

    @resolved("Where the page lies.", graphql_type=PageInfo)
    @staticmethod
    def page_info(page: Parent[Page[Any]]) -> Page[Any]:
        return page


@strawberry.type
class Counted:
    total: int = strawberry.field(name="totalCount", description="How many match, on all pages.")


@strawberry.type
class Streamed(Counted):
    stream_cursor: str = field(
        "As a subscription's `after`, it delivers exactly what happened since the page was read."
    )


def read_page_request(first: int | None, after: str | None, last: int | None, before: str | None) -> PageRequest:
    if not (after or before):
        return _end_of_list(first, last)
    return PageRequest.parse(omit_unset(first=first, after=after, last=last, before=before))


@lru_cache(maxsize=64)
def _end_of_list(first: int | None, last: int | None) -> PageRequest:
    return PageRequest.parse(omit_unset(first=first, last=last))


@planned
def wants_total(info: Info) -> bool:
    """Return whether the query selects `totalCount`. Counting can cost far more than reading the page."""
    return any(name == "totalCount" for selection in selections(info) for _, name in selection)
