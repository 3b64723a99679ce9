"""The route for OTLP's traces. Protobuf is slow to import, so the modules beside this one load on first use."""

from starlette.requests import Request
from starlette.responses import Response

from domain.access.keys import Scope
from resolvers.calls.intake import submit_calls
from resolvers.context import Context
from rest.endpoints import endpoint
from transport.bodies import read_body


def _refuse(error: Exception, request: Request) -> Response:
    from rest.otlp import wire

    return wire.failure(error, request)


@endpoint("POST", "/v1/traces", "export_traces", "Count MCP spans", Scope.SUBMIT, quota="calls", render_error=_refuse)
async def export_traces(ctx: Context, request: Request) -> Response:
    from rest.otlp import spans, wire

    decoded = wire.read_spans(await read_body(request), request)
    return wire.success(await submit_calls(ctx, spans.tool_calls(decoded)), request)
