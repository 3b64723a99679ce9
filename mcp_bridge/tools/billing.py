"""x402 over MCP: the payment and its receipt travel in `_meta`."""

from dataclasses import replace

from domain.billing.x402 import X402Exchange
from domain.common.errors import PaymentRequired
from mcp_bridge.tools.base import RunTool, ToolCall
from mcp_bridge.tools.results import ToolResult
from transport.responses import report_error

_PAYMENT = "x402/payment"
_RECEIPT = "x402/payment-response"


async def x402_middleware(call: ToolCall, run: RunTool) -> ToolResult:
    exchange = X402Exchange(f"mcp://tool/{call.tool.name}", call.meta.get(_PAYMENT))
    try:
        result = await run(replace(call, ctx=replace(call.ctx, x402=exchange)))
    except PaymentRequired as error:
        result = ToolResult.failure(report_error(error))
        if exchange.challenge:
            result = replace(ToolResult.of(exchange.challenge), is_error=True)
    return replace(result, meta={_RECEIPT: exchange.receipt}) if exchange.receipt else result
