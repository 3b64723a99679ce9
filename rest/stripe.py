"""The Stripe webhook, which is authenticated by its signature instead of an API key."""

from starlette.requests import Request
from starlette.responses import Response

from domain.common.policy import Policy
from resolvers.billing.stripe import receive_event
from resolvers.context import Context
from rest.endpoints import Endpoint, endpoint
from transport.bodies import read_body

SIGNATURE_HEADER = "Stripe-Signature"
_HEADERS = {SIGNATURE_HEADER: "Stripe's signature of the body."}


@endpoint("POST", "/api/v1/stripe/webhook", "receiveStripeEvent", "Take an event from Stripe", headers=_HEADERS)
async def _receive(ctx: Context, request: Request) -> Response:
    await receive_event(ctx.services, await read_body(request), request.headers.get(SIGNATURE_HEADER))
    return Response(status_code=200)


def endpoints(policy: Policy) -> list[Endpoint]:
    return [_receive] if policy.billing and policy.billing.stripe else []
