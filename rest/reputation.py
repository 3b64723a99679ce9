"""A REST route for each reputation tool, which takes the tool's arguments as its body."""

from base64 import b64encode
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from domain.billing.x402 import X402Exchange
from domain.common.errors import PaymentRequired
from domain.common.jsontext import dumps
from domain.common.policy import Policy
from resolvers.context import Context
from resolvers.reputation.query import as_operation
from resolvers.reputation.tools import TOOLS, QueryTool
from rest.endpoints import Endpoint
from rest.operations import endpoint_for
from transport.responses import error_response, json_response

PAYMENT_HEADER = "PAYMENT-SIGNATURE"
CHALLENGE_HEADER = "PAYMENT-REQUIRED"
RECEIPT_HEADER = "PAYMENT-RESPONSE"


def endpoints(policy: Policy) -> list[Endpoint]:
    plain = [_endpoint(tool, policy) for tool in TOOLS]
    return [_with_x402(endpoint) for endpoint in plain] if policy.billing and policy.billing.x402 else plain


def _endpoint(tool: QueryTool[Any, Any], policy: Policy) -> Endpoint:
    summary = f"{tool.title} ({tool.tier.price_tag})" if policy.billing else tool.title
    return replace(endpoint_for(f"POST /api/v1/query/{tool.name}", as_operation(tool)), summary=summary)


def _with_x402(endpoint: Endpoint) -> Endpoint:
    async def handle(ctx: Context, request: Request) -> Response:
        if ctx.caller is not None:
            ctx.require(*endpoint.scopes)
        payment = request.headers.get(PAYMENT_HEADER) or None
        exchange = X402Exchange(ctx.services.policy.public_url + endpoint.path, payment)
        try:
            response = json_response(await endpoint.handle(replace(ctx, x402=exchange), request))
        except PaymentRequired as error:
            response = error_response(error)
        for name, content in ((CHALLENGE_HEADER, exchange.challenge), (RECEIPT_HEADER, exchange.receipt)):
            if content:
                response.headers[name] = b64encode(dumps(content)).decode()
        return response

    description = "An x402 version 2 payment, in base64. It stands in for a key with the query scope."
    return replace(endpoint, handle=handle, scopes=(), headers={PAYMENT_HEADER: description})
