"""The tool that reports health and known issues. The clients offer it too, with the same words."""

from backchannel_client.tools import diagnostics_definition
from domain.diagnostics import Diagnostics
from mcp_bridge.tools.base import tool_for
from mcp_bridge.tools.results import Content, as_object, truncate_items, with_warning
from resolvers.diagnostics import get_diagnostics

_SHARED = diagnostics_definition()
_FILTERS = ("feedback_since", "feedback_severity", "feedback_status")


def _shorten(diagnostics: Diagnostics) -> Content:
    # Known issues hold only the owner's text, which an agent should act on, so they need no warning.
    if diagnostics.recent_feedback is None:
        return diagnostics
    return with_warning(as_object(diagnostics) | {"recent_feedback": truncate_items(diagnostics.recent_feedback)})


DIAGNOSTICS = tool_for(
    get_diagnostics,
    _SHARED["title"],
    description=_SHARED["description"],
    arguments={**_SHARED["inputSchema"]["properties"], **dict.fromkeys(_FILTERS)},
    shorten=_shorten,
    untrusted=False,
    unused=lambda result: () if "recent_feedback" in as_object(result) else _FILTERS,
)
