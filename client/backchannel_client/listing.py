"""The host's tools, gathered from the pages of `tools/list`."""

from collections.abc import Iterator
from typing import Any

from backchannel_client.definition import LIMITS
from backchannel_client.jsontext import dig


class Listing:
    """Takes pages in order, from the first to the one with no cursor, or with an empty one."""

    def __init__(self) -> None:
        # Each tool's input schema, by its name.
        self.schemas: dict[str, Any] = {}
        self.cursor: Any = None
        self.is_complete = False
        self._last_names: set[str] = set()

    def add(self, page: Any) -> None:
        schemas = _schemas_in(page)
        self.schemas |= schemas
        self._last_names, self.cursor = set(schemas), dig(page, "nextCursor")
        self.is_complete = not self.cursor

    def cursors(self) -> Iterator[Any]:
        """Yield the cursor of each page that is still to be added. The bound is for a host whose cursors never end."""
        for _ in range(LIMITS["tool_pages"]):
            if not self.is_complete:
                yield self.cursor

    def takes_our_tools(self, page: Any) -> bool:
        """Whether our tools belong on this page, which has no cursor or an empty one.

        An empty cursor means "no more" to some clients and is followed by others. Our tools go on the page that has
        one, and not again on the pages after it.
        """
        return self.cursor != "" or _schemas_in(page).keys() == self._last_names

    def schema_of(self, name: Any) -> Any:
        return self.schemas.get(name) if isinstance(name, str) else None


def _schemas_in(page: Any) -> dict[str, Any]:
    tools = dig(page, "tools")
    named = [(dig(tool, "name"), dig(tool, "inputSchema")) for tool in tools] if isinstance(tools, list) else []
    return {name: schema for name, schema in named if isinstance(name, str)}
