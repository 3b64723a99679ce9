"""The tool that reports health and known issues."""

from backchannel_client.tools import diagnostics_definition
from domain.access.keys import Scope
from domain.diagnostics import DiagnosticsRequest
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.results import Content, as_object, truncate_items, with_warning
from resolvers.context import Context
from resolvers.diagnostics import get_diagnostics

_SHARED = diagnostics_definition()


async def _diagnose(ctx: Context, request: DiagnosticsRequest) -> Content:
    diagnostics = await get_diagnostics(ctx, request)
    # Known issues hold only the owner's text, which an agent should act on, so they need no warning.
    if diagnostics.recent_feedback is None:
        return diagnostics
    return with_warning(as_object(diagnostics) | {"recent_feedback": truncate_items(diagnostics.recent_feedback)})


def _unused(result: Content) -> tuple[str, ...]:
    return () if "recent_feedback" in as_object(result) else ("feedback_since", "feedback_severity", "feedback_status")


TOOLS = [
    Tool(
        name=_SHARED["name"],
        title=_SHARED["title"],
        description=_SHARED["description"],
        scope=(Scope.SUBMIT, Scope.READ),
        input=DiagnosticsRequest,
        arguments={
            **_SHARED["inputSchema"]["properties"],
            "feedback_since": "Of recent reports, only those made at or after this time (ISO 8601).",
            "feedback_severity": "Of recent reports, only those of this severity or a higher one.",
            "feedback_status": "Of recent reports, only those with this status.",
        },
        run=_diagnose,
        unused=_unused,
        effect=Effect.READS,
    ),
]
