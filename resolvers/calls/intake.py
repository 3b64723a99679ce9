"""Submitting calls."""

from collections.abc import AsyncIterable, Collection
from functools import cache
from typing import Any

from backchannel_client.redaction import redact
from domain.access.keys import Scope
from domain.calls.intake import CallReceipt, RefusedCall, read_call, stored_outcome
from domain.common.errors import BackchannelError
from resolvers.context import Context
from resolvers.feedback.intake import UNKNOWN_CLIENT
from resolvers.runtime.metrics import CALLS
from resolvers.runtime.pacing import paced

# Reports have these fields redacted and scrubbed, and calls must match them.
_REDACTED_FIELDS = ("tool_name", "session_id", "client_type", "release", "environment")


async def submit_calls(ctx: Context, given: AsyncIterable[object]) -> CallReceipt:
    """Store the valid calls, and return after the commit. Of several with one id, the first counts.

    `given` is iterated only after the wait for the writer, so a lazy one costs no CPU for a batch that gets 503.
    """
    ctx.require(Scope.SUBMIT)
    calls: dict[str, dict[str, Any]] = {}
    receipt = CallReceipt(accepted=0, refused=[])
    async with ctx.services.call_writer.turns.take():
        async for fields in given:
            try:
                call = read_call(fields)
            except BackchannelError as error:
                index = receipt.accepted + len(receipt.refused)
                receipt.refused.append(RefusedCall(index=index, error=error.message))
            else:
                calls.setdefault(call["id"], call)
                receipt.accepted += 1
        if calls:
            await store_calls(ctx, calls.values())
    return receipt


async def store_calls(ctx: Context, calls: Collection[dict[str, Any]]) -> None:
    """Store what `read_call` has returned. The caller must have taken one of the writer's turns."""
    privacy, redacting = ctx.require().privacy, ctx.services.policy.redact
    clean, user_hash = cache(lambda text: privacy.scrub(redact(text) if redacting else text)), cache(privacy.user_hash)
    default_environment = ctx.require().key.environment
    async for call in paced(calls):
        call["outcome"] = stored_outcome(call["outcome"], call["duration_ms"])
        call["client_type"] = call["client_type"] or UNKNOWN_CLIENT
        call["environment"] = call["environment"] or default_environment
        for name in _REDACTED_FIELDS:
            call[name] = call[name] and clean(call[name])
        call["user_hash"] = (user_id := call.pop("user_id")) and user_hash(user_id)
    await ctx.services.call_writer.write(ctx.project_id, list(calls))
    CALLS.inc(len(calls))
