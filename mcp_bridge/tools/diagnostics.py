"""The tool that reports health and known issues."""

from backchannel_client import wording
from domain.access.keys import Scope
from domain.diagnostics import DiagnosticsRequest
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.results import Content, as_object, truncate_items, with_warning
from resolvers.context import Context
from resolvers.diagnostics import get_diagnostics


async def _diagnose(ctx: Context, request: DiagnosticsRequest) -> Content:
    diagnostics = await get_diagnostics(ctx, request)
    # Known issues hold only the owner's text, which an agent should act on, so they need no warning.
    if diagnostics.recent_feedback is None:
        return diagnostics
    return with_warning(as_object(diagnostics) | {"recent_feedback": truncate_items(diagnostics.recent_feedback)})


TOOLS = [
    Tool(
        name="get_diagnostics",
        title="Check health and known issues",
        description=wording.GET_DIAGNOSTICS,
        scope=(Scope.SUBMIT, Scope.READ),
        input=DiagnosticsRequest,
        arguments=wording.GET_DIAGNOSTICS_ARGUMENTS,
        run=_diagnose,
        effect=Effect.READS,
    ),
]
