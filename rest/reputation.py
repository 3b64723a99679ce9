"""A route for each reputation tool, with its arguments as the body."""

from typing import Any

from starlette.requests import Request

from domain.keys import Scope
from resolvers.context import Context
from resolvers.reputation.query import query
from resolvers.reputation.tools import TOOLS, QueryTool
from rest.operations import Operation
from transport.bodies import read_json


def _operation(tool: QueryTool[Any, Any]) -> Operation:
    async def handle(ctx: Context, request: Request) -> object:
        return await query(ctx, tool, tool.arguments.parse(await read_json(request)))

    path = f"/api/v1/query/{tool.name}"
    return Operation(
        "POST", path, handle, tool.name, tool.title, (Scope.QUERY,), body=tool.arguments, result=tool.result
    )


OPERATIONS = [_operation(tool) for tool in TOOLS]
