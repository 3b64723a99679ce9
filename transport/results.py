"""An operation's result as the JSON object with which REST and MCP answer."""

from typing import Any, get_args, get_origin

from pydantic import Field, create_model

from domain.common.paging import Page
from resolvers.operation import Operation

_PAGING: dict[str, Any] = {
    "has_more": (bool, Field(description="Whether the list goes on after this page.")),
    "end_cursor": (str | None, Field(description="As `after`, it gives the next page.")),
}


def result_body(operation: Operation[..., Any], result: object) -> Any:
    if isinstance(result, Page):
        return {"items": result.nodes, "has_more": result.has_next, "end_cursor": result.end_cursor}
    return {operation.result_key: result} if isinstance(result, list | bool) else result


def result_type(operation: Operation[..., Any], name: str) -> Any:
    """Return the type of what `result_body` gives. If that wraps the result, the wrapper's model has this name."""
    result = operation.result
    fields: dict[str, Any] = {operation.result_key: result}
    if get_origin(result) is Page:
        fields = {"items": list[get_args(result)[0]], **_PAGING}  # type: ignore[misc]
    elif get_origin(result) is not list and result is not bool:
        return result
    return create_model(name, **fields)
