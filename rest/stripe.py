"""Stripe's webhook. Its signature stands in for a key."""

from starlette.requests import Request
from starlette.responses import Response

from domain.common.policy import Policy
from resolvers.billing.stripe import receive_event
from resolvers.context import Context
from rest.operations import Operation
from transport.bodies import read_body

SIGNATURE_HEADER = "Stripe-Signature"


async def _receive(ctx: Context, request: Request) -> Response:
    await receive_event(ctx.services, await read_body(request), request.headers.get(SIGNATURE_HEADER))
    return Response(status_code=200)


_WEBHOOK = Operation(
    "POST",
    "/api/v1/stripe/webhook",
    _receive,
    "receiveStripeEvent",
    "Take an event from Stripe",
    scopes=(),
    headers={SIGNATURE_HEADER: "Stripe's signature of the body."},
)


def operations(policy: Policy) -> list[Operation]:
    return [_WEBHOOK] if policy.billing and policy.billing.stripe else []
