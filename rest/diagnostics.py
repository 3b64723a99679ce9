"""`get_diagnostics` for programs that are not MCP clients."""

from starlette.requests import Request

from domain.access.keys import Scope
from domain.diagnostics import Diagnostics, DiagnosticsRequest
from resolvers.context import Context
from resolvers.diagnostics import get_diagnostics
from rest.operations import Operation
from transport.queries import read_query


async def _diagnose(ctx: Context, request: Request) -> Diagnostics:
    return await get_diagnostics(ctx, read_query(request, DiagnosticsRequest))


OPERATIONS = [
    Operation(
        "GET",
        "/api/diagnostics",
        _diagnose,
        "get_diagnostics",
        "Get the service's health and known issues",
        (Scope.SUBMIT, Scope.READ),
        query=DiagnosticsRequest,
        result=Diagnostics,
    )
]
