"""The pagination arguments and types that all connections share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Generic, TypeVar

import strawberry

from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, Page, PageRequest
from schema.common.context import Info, planned
from schema.common.declare import argument, field, omit_unset, resolved
from schema.common.internals import selections

T = TypeVar("T")

First = Annotated[
    int | None, argument(f"How many to take from the start: {DEFAULT_PAGE_SIZE} by default, {MAX_PAGE_SIZE} at most.")
]
After = Annotated[str | None, argument("Start after this cursor, usually the last page's `endCursor`.")]
Last = Annotated[int | None, argument(f"In place of `first`: how many to take from the end, {MAX_PAGE_SIZE} at most.")]
Before = Annotated[str | None, argument("Stop before this cursor, usually the next page's `startCursor`.")]


@strawberry.type(description="Where a page lies in its list.")
class PageInfo:
    page: strawberry.Private[Page[Any]]

    @resolved("Whether the list goes on after this page.")
    def has_next_page(self) -> bool:
        return self.page.has_next

    @resolved("Whether a page comes before this one.")
    def has_previous_page(self) -> bool:
        return self.page.has_previous

    @resolved("The first item's cursor; null if the page is empty.")
    def start_cursor(self) -> str | None:
        return self.page.start_cursor

    @resolved("The last item's cursor; null if the page is empty.")
    def end_cursor(self) -> str | None:
        return self.page.end_cursor


@strawberry.type(description="An item, and its place in a list.")
class Edge(Generic[T]):
    cursor: str = field("For `after` or `before`, with the same sort.")
    node: T = field("The item.")


@strawberry.type
class Connection(Generic[T]):
    """The fields of Relay's connections. `T` is the GraphQL type, and the page holds domain models."""

    page: strawberry.Private[Page[Any]]

    @resolved("The page's items.")
    def nodes(self) -> Sequence[T]:
        return self.page.nodes

    @resolved("The page's items, each with its cursor.")
    def edges(self) -> list[Edge[T]]:
        return [Edge(cursor=self.page.cursor_of(node), node=node) for node in self.page.nodes]

    @resolved("Where the page lies.")
    def page_info(self) -> PageInfo:
        return PageInfo(page=self.page)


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
