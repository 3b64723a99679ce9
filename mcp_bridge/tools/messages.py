"""The visitors' endpoint, and the owner's tool for reading what they sent."""

from collections.abc import Mapping
from functools import cache

from domain.access.keys import Scope
from domain.common.paging import PageNumber
from domain.messages import MessageInput
from mcp_bridge.tools.base import Effect, Endpoint, Tool
from mcp_bridge.tools.results import Content, truncate_items
from resolvers import messages
from resolvers.context import Context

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
    async def submit(ctx: Context, message: MessageInput) -> Content:
        return {"accepted": True, "id": await messages.submit_message(ctx, project, message)}

    tool = Tool(
        name="submit_feedback",
        title="Write to the owner",
        description=f"Pass your user's message on to the owner of {project}. {_WHEN_TO_WRITE}",
        scope=(),
        input=MessageInput,
        run=submit,
        effect=Effect.ADDS,
    )
    instructions = f"submit_feedback passes a visitor's message on to the owner of {project}. {_WHEN_TO_WRITE}"
    return Endpoint(
        path=VISITORS_PATH, name="backchannel-visitors", instructions=instructions, tools=[tool], keyless=True
    )


async def _list(ctx: Context, request: PageNumber) -> Content:
    page = await messages.list_messages_page(ctx, request)
    # No tool gets a message by its id, so a page of one is how to read a long one.
    return page if request.per_page == 1 else truncate_items(page)


TOOLS = [
    Tool(
        name="list_messages",
        title="List visitors' messages",
        description=(
            "List the messages that visitors have sent, newest first. Long ones are cut, unless per_page is 1."
        ),
        scope=Scope.READ,
        input=PageNumber,
        run=_list,
        effect=Effect.READS,
        untrusted=True,
    ),
]
