"""The tool that submits a report."""

from typing import Any

from backchannel_client.tools import submit_definition
from domain.access.keys import Scope
from domain.common.inputs import decode_if_json, parse_if_json
from domain.feedback.intake import Submission
from mcp_bridge.tools.base import Tool
from mcp_bridge.tools.results import (
    Content,
)
from resolvers.context import Context
from resolvers.feedback import intake
from resolvers.operation import Effect


def submit_tool(*, ask_first: bool) -> Tool:
    shared = submit_definition(ask_first=ask_first)
    return Tool(
        name=shared["name"],
        title=shared["title"],
        description=shared["description"],
        scopes=(Scope.SUBMIT,),
        input=Submission,
        # The other fields are accepted but not advertised, or a model would invent a session id or a time.
        arguments={**shared["inputSchema"]["properties"], "release": None, "context": None},
        keeps_unknown=True,
        run=_submit,
        effect=Effect.ADDS,
    )


def _decode_values(arguments: dict[str, Any]) -> dict[str, Any]:
    """Decode JSON strings in the two value fields, which are advertised as text."""
    return {
        name: _decode_value(value) if Submission.field_named(name) in ("observed_value", "expected_value") else value
        for name, value in arguments.items()
    }


def _decode_value(value: object) -> object:
    """Keep as text what is too deep to store as JSON. Intake repairs the rest, so that the report lists the repairs."""
    return value if decode_if_json(value) is value else parse_if_json(value)


async def _submit(ctx: Context, fields: dict[str, Any]) -> Content:
    receipt = await intake.submit_feedback(ctx, _decode_values(fields))
    return receipt.acknowledgement()
