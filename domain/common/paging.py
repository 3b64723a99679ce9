"""Keyset pages for GraphQL and the dashboard; numbered pages for REST and MCP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.inputs import ListInput, Text

DEFAULT_PAGE_SIZE = 20
MAX_PAGE_SIZE = 100
# This keeps the offset within a Postgres bigint.
_MAX_PAGE = 10**15

T = TypeVar("T")

PageSize = Annotated[int, Field(ge=0), AfterValidator(lambda size: min(size, MAX_PAGE_SIZE))]


class Keyset(NamedTuple):
    """A range of a sorted list, between two sort keys. With `backwards`, it is read from the end, last row first."""

    limit: int
    offset: int = 0
    after: tuple[Any, ...] | None = None
    before: tuple[Any, ...] | None = None
    backwards: bool = False


class Limit(ListInput):
    first: PageSize = Field(DEFAULT_PAGE_SIZE, description=f"How many to take: {MAX_PAGE_SIZE} at most.")


class PageRequest(ListInput):
    first: PageSize | None = Field(
        None, description=f"How many to take from the start: {DEFAULT_PAGE_SIZE} by default, {MAX_PAGE_SIZE} at most."
    )
    after: Text | None = Field(None, description="Start after this cursor, usually that of the last page's end.")
    last: PageSize | None = Field(None, description="In place of `first`: how many to take from the end.")
    before: Text | None = Field(None, description="Stop before this cursor, usually that of the next page's start.")

    @model_validator(mode="after")
    def _one_direction(self) -> Self:
        if self.first is not None and self.last is not None:
            raise InvalidInput("Give first or last, not both.", "last")
        return self

    @property
    def backwards(self) -> bool:
        return self.last is not None or (self.before is not None and self.first is None and self.after is None)

    @property
    def size(self) -> int:
        return next((size for size in (self.first, self.last) if size is not None), DEFAULT_PAGE_SIZE)

    def keyset(self, decode: Callable[[str, str], tuple[Any, ...]]) -> Keyset:
        """Return the range to read for `Page.of`. `decode` takes a cursor and its argument's name."""
        after = decode(self.after, "after") if self.after else None
        before = decode(self.before, "before") if self.before else None
        return Keyset(self.size + 1, 0, after, before, self.backwards)


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    nodes: Sequence[T]
    cursor_of: Callable[[T], str]
    has_next: bool
    has_previous: bool
    # This is None unless the caller asked for it.
    total: int | None = None
    # It is read in the page's snapshot, so a stream that starts there has no gap or overlap with the page.
    stream_cursor: str = ""

    @classmethod
    def of(
        cls,
        rows: Sequence[T],
        request: PageRequest,
        cursor_of: Callable[[T], str],
        total: int | None = None,
        stream_cursor: str = "",
    ) -> "Page[T]":
        """Build a page from rows in paging order. One row beyond the page size means that there are more."""
        nodes, more = rows[: request.size], len(rows) > request.size
        if request.backwards:
            return Page(nodes[::-1], cursor_of, request.before is not None, more, total, stream_cursor)
        return Page(nodes, cursor_of, more, request.after is not None, total, stream_cursor)

    @property
    def start_cursor(self) -> str | None:
        return self.cursor_of(self.nodes[0]) if self.nodes else None

    @property
    def end_cursor(self) -> str | None:
        return self.cursor_of(self.nodes[-1]) if self.nodes else None


class PageNumber(ListInput):
    page: Annotated[int, AfterValidator(lambda page: min(max(page, 1), _MAX_PAGE))] = Field(
        1, description="Counted from 1."
    )
    per_page: Annotated[int, AfterValidator(lambda size: min(max(size, 1), MAX_PAGE_SIZE))] = Field(
        DEFAULT_PAGE_SIZE, description=f"1 to {MAX_PAGE_SIZE}."
    )

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page

    @property
    def keyset(self) -> Keyset:
        return Keyset(self.per_page, self.offset)


class NumberedPage(BaseModel, Generic[T]):
    items: list[T] = Field(description="The page's items.")
    total: int = Field(description="How many there are, on all pages.")
    page: int = Field(description="This page's number, from 1.")
    per_page: int = Field(description="How many a full page has.")
    pages: int = Field(description="How many pages there are.")

    @classmethod
    def of(cls, items: Sequence[T], total: int, request: PageNumber) -> Self:
        pages = -(-total // request.per_page)
        return cls(items=list(items), total=total, page=request.page, per_page=request.per_page, pages=pages)
