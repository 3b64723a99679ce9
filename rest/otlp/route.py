"""The route for OTLP's traces. Protobuf is slow to import, so the modules beside this one load on first use."""

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from domain.access.keys import Scope
from domain.common.inputs import Input
from resolvers.context import Context
from rest.endpoints import endpoint
from transport.queries import read_query


class ExportOptions(Input):
    reports: bool = Field(True, description="Whether a failed span becomes a report. It is counted either way.")


def _refuse(error: Exception, request: Request) -> Response:
    from rest.otlp import wire

    return wire.failure(error, request)


@endpoint(
    "POST",
    "/v1/traces",
    "export_traces",
    "Count MCP spans, and report the failed ones",
    Scope.SUBMIT,
    query=ExportOptions,
    quota="calls",
    render_error=_refuse,
)
async def export_traces(ctx: Context, request: Request) -> Response:
    from rest.otlp import wire

    return await wire.export(ctx, request, with_reports=read_query(request, ExportOptions).reports)
