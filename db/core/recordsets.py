"""Send many rows as one parameter. JSON is encoded in C, whereas psycopg adapts arrays item by item in Python."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

import msgspec

from domain.common.jsontext import dumps


def records(**columns: str) -> str:
    """Return a FROM item named `given`, with these columns and types, that reads the parameter `rows`."""
    declared = ", ".join(f"{name} {kind}" for name, kind in columns.items())
    return f"json_to_recordset(%(rows)s::json) AS given ({declared})"


def with_rows(project_id: int, rows: Iterable[Mapping[str, Any] | msgspec.Struct]) -> dict[str, Any]:
    return {"project": project_id, "rows": dumps(list(rows)).decode()}


def integers(values: Iterable[int]) -> str:
    """Format the values as a Postgres array literal."""
    return "{" + ",".join(map(str, values)) + "}"


def uuids(values: Iterable[UUID]) -> str:
    """Format the values as a Postgres array literal."""
    return "{" + dumps(list(values)).decode()[1:-1] + "}"
