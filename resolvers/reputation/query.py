"""The entry point that every interface uses to call a reputation tool, and the only place that charges for one."""

import time
from contextlib import suppress
from functools import partial
from typing import Any

from db.reputation.usage import Usage
from domain.access.keys import Scope
from domain.common.errors import BackchannelError, Internal, PaymentRequired, Unavailable
from resolvers.billing.charge import Charge
from resolvers.billing.project_charge import ProjectCharge
from resolvers.billing.service import PaymentService
from resolvers.billing.x402_charge import X402Charge
from resolvers.context import Context
from resolvers.operation import Effect, Operation
from resolvers.reputation.request import Q, R
from resolvers.reputation.tools import QueryTool


def as_operation(tool: QueryTool[Q, R]) -> Operation[[Q], R]:
    async def resolve(ctx: Context, arguments: Q) -> R:
        return await _query(ctx, tool, arguments)

    scopes = (Scope.QUERY,)
    return Operation(
        tool.name, tool.description, scopes, Effect.READS, tool.arguments, tool.result, resolve, payable=True
    )


async def _query(ctx: Context, tool: QueryTool[Q, R], arguments: Q) -> R:
    """Get the answer, charge for it, and log the call even if it fails."""
    if (payments := ctx.services.payments) is None:
        return await _metered(ctx, Charge(ctx.db), tool, arguments)
    try:
        return await payments.run_shielded(_metered(ctx, _charge_for(ctx, payments, tool), tool, arguments))
    except PaymentRequired as refusal:
        if ctx.x402 and payments.facilitator:
            reason = f"{refusal.code}: {refusal.message}"
            try:
                ctx.x402.challenge = await payments.facilitator.challenge(
                    tool.tier.base_price, ctx.x402.resource_url, tool.title, reason
                )
            except Unavailable:
                # A project has other ways to pay, which the refusal names.
                if ctx.caller is None:
                    raise
        raise


def _charge_for(ctx: Context, payments: PaymentService, tool: QueryTool[Any, Any]) -> Charge:
    if ctx.x402 and payments.facilitator:
        if ctx.caller is None:
            payments.keyless_limiter.consume(ctx.origin.peer)
        if ctx.x402.payment is not None:
            return X402Charge(ctx.db, payments.facilitator, ctx.x402, tool.name, tool.tier.base_price)
        if ctx.caller is None:
            raise PaymentRequired(
                f"{tool.name} costs {tool.tier.price_tag}. "
                "To pay, send an x402 payment, or the key of a project that has credits."
            )
    return ProjectCharge(payments, ctx.project_id, tool.name, tool.tier)


async def _metered(ctx: Context, charge: Charge, tool: QueryTool[Q, R], arguments: Q) -> R:
    project_id = ctx.caller.project_id if ctx.caller else None
    usage = partial(
        Usage, id=charge.call_id, project_id=project_id, tool=tool.name, tier=tool.tier.number, arguments=arguments
    )
    began = time.perf_counter()

    def elapsed() -> int:
        return round((time.perf_counter() - began) * 1000)

    try:
        try:
            await charge.authorize()
            answer = await ctx.services.answers.get(tool, arguments, charge.reserve)
            await charge.capture(usage(cached=answer.cached_at is not None, response_time_ms=elapsed()))
        finally:
            charge.stop_renewing()
    except Exception as error:
        code = error.code if isinstance(error, BackchannelError) else Internal.code
        with suppress(Unavailable):
            await charge.release(usage(error_code=code, response_time_ms=elapsed()))
        raise
    return answer
