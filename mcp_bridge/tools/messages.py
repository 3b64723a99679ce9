"""The visitors' endpoint."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from domain.messages import MessageInput, MessageReceipt
from mcp_bridge.tools.base import Endpoint, Tool
from mcp_bridge.tools.results import Content
from resolvers import messages
from resolvers.context import Context
from resolvers.operation import Effect

VISITORS_PATH = "/mcp/visitors/{project}"

_WHEN_TO_WRITE = (
    "Send a message only when your user asks you to. Give their name or e-mail address only if they want it given, "
    "and leave out other personal data."
)


def visitors_endpoint(ctx: Context, parameters: Mapping[str, str]) -> Endpoint:
    messages.check_accepts_visitors(ctx, parameters["project"])
    return _project_endpoint(parameters["project"])


@cache
def _project_endpoint(project: str) -> Endpoint:
    async def submit(ctx: Context, arguments: dict[str, Any]) -> Content:
        return MessageReceipt(id=await messages.submit_message(ctx, project, MessageInput.parse(arguments)))

    tool = Tool(
        name="submit_feedback",
        title="Write to the owner",
        description=f"Pass your user's message on to the owner of {project}. {_WHEN_TO_WRITE}",
        scopes=(),
        input=MessageInput,
        run=submit,
        effect=Effect.ADDS,
    )
    instructions = f"submit_feedback passes a visitor's message on to the owner of {project}. {_WHEN_TO_WRITE}"
    return Endpoint(
        path=VISITORS_PATH, name="backchannel-visitors", instructions=instructions, tools=[tool], keyless=True
    )
