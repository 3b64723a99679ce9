"""A REST route for each reputation tool, which takes the tool's arguments as its body."""

from base64 import b64encode
from dataclasses import replace
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from domain.access.keys import Scope
from domain.billing.x402 import X402Exchange
from domain.common.errors import PaymentRequired
from domain.common.jsontext import dumps
from domain.common.policy import Policy
from resolvers.context import Context
from resolvers.reputation.query import query
from resolvers.reputation.tools import TOOLS, QueryTool
from rest.operations import Operation
from transport.bodies import read_json
from transport.responses import error_response, json_response

PAYMENT_HEADER = "PAYMENT-SIGNATURE"
CHALLENGE_HEADER = "PAYMENT-REQUIRED"
RECEIPT_HEADER = "PAYMENT-RESPONSE"


def operations(policy: Policy) -> list[Operation]:
    plain = [_operation(tool, policy) for tool in TOOLS]
    return [_with_x402(operation) for operation in plain] if policy.billing and policy.billing.x402 else plain


def _operation(tool: QueryTool[Any, Any], policy: Policy) -> Operation:
    async def handle(ctx: Context, request: Request) -> object:
        return await query(ctx, tool, tool.arguments.parse(await read_json(request)))

    path = f"/api/v1/query/{tool.name}"
    summary = f"{tool.title} ({tool.tier.price_tag})" if policy.billing else tool.title
    return Operation("POST", path, handle, tool.name, summary, (Scope.QUERY,), body=tool.arguments, result=tool.result)


def _with_x402(operation: Operation) -> Operation:
    async def handle(ctx: Context, request: Request) -> Response:
        if ctx.caller is not None:
            ctx.require(*operation.scopes)
        payment = request.headers.get(PAYMENT_HEADER) or None
        exchange = X402Exchange(ctx.services.policy.public_url + operation.path, payment)
        try:
            response = json_response(await operation.handle(replace(ctx, x402=exchange), request))
        except PaymentRequired as error:
            response = error_response(error)
        for name, content in ((CHALLENGE_HEADER, exchange.challenge), (RECEIPT_HEADER, exchange.receipt)):
            if content:
                response.headers[name] = b64encode(dumps(content)).decode()
        return response

    description = "An x402 version 2 payment, in base64. It stands in for a key with the query scope."
    return replace(operation, handle=handle, scopes=(), headers={PAYMENT_HEADER: description})
