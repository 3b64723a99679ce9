"""What every connection shares."""

from typing import Annotated, Any

import strawberry
from graphql import (
    FieldNode,
    FragmentSpreadNode,
    GraphQLIncludeDirective,
    GraphQLSkipDirective,
    InlineFragmentNode,
    get_directive_values,
)

from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, Page
from schema.common.context import Info
from schema.common.declare import argument, resolved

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


def wants_total(info: Info) -> bool:
    """Whether the connection's `totalCount` is selected. Counting can cost far more than the page."""
    raw = info._raw_info
    pending = [node.selection_set for node in raw.field_nodes]
    while pending:
        selection_set = pending.pop()
        for node in selection_set.selections if selection_set else ():
            if node.directives and _left_out(node, raw.variable_values):
                continue
            if isinstance(node, FragmentSpreadNode):
                pending.append(raw.fragments[node.name.value].selection_set)
            elif isinstance(node, InlineFragmentNode):
                pending.append(node.selection_set)
            elif isinstance(node, FieldNode) and node.name.value == "totalCount":
                return True
    return False


def _left_out(node: Any, variables: Any) -> bool:
    skip = get_directive_values(GraphQLSkipDirective, node, variables)
    include = get_directive_values(GraphQLIncludeDirective, node, variables)
    return skip == {"if": True} or include == {"if": False}
