"""REST routes for tool calls."""

from starlette.requests import Request

from domain.access.keys import Scope
from domain.calls.intake import CallBatch, CallReceipt, read_batch
from resolvers.calls.intake import submit_calls
from resolvers.context import Context
from resolvers.runtime.pacing import paced
from rest.operations import operation
from rest.otlp.route import export_traces
from transport.bodies import read_json


@operation(
    "POST",
    "/api/calls",
    "submit_calls",
    "Count tool calls",
    Scope.SUBMIT,
    body=CallBatch,
    result=CallReceipt,
    status=202,
    quota="calls",
)
async def _submit(ctx: Context, request: Request) -> CallReceipt:
    return await submit_calls(ctx, paced(read_batch(await read_json(request))))


OPERATIONS = [_submit, export_traces]
