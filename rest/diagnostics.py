"""The REST route for `get_diagnostics`."""

from starlette.requests import Request

from domain.access.keys import Scope
from domain.diagnostics import Diagnostics, DiagnosticsRequest
from resolvers.context import Context
from resolvers.diagnostics import get_diagnostics
from rest.operations import operation
from transport.queries import read_query


@operation(
    "GET",
    "/api/diagnostics",
    "get_diagnostics",
    "Get the service's health and known issues",
    Scope.SUBMIT,
    Scope.READ,
    query=DiagnosticsRequest,
    result=Diagnostics,
)
async def _diagnose(ctx: Context, request: Request) -> Diagnostics:
    return await get_diagnostics(ctx, read_query(request, DiagnosticsRequest))


OPERATIONS = [_diagnose]
