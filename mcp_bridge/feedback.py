"""Tools that submit and read reports."""

from typing import Any

from pydantic import Field

from backchannel_client import wording
from domain.access.keys import Scope
from domain.common.inputs import Input, Text, decode_if_json
from domain.feedback.filters import FeedbackFilter
from domain.feedback.intake import Submission
from domain.feedback.listing import FeedbackQuery
from domain.feedback.models import Feedback
from mcp_bridge.results import Content, with_short_items
from mcp_bridge.tools import Effect, Tool
from resolvers.context import Context
from resolvers.feedback import read as feedback
from resolvers.feedback.summary import summarize_feedback


class FeedbackId(Input):
    id: Text = Field(description="The report's id.")


def submit_tool(*, ask_first: bool) -> Tool:
    return Tool(
        name="submit_feedback",
        title="Report a problem",
        description=wording.submit_feedback_description(ask_first=ask_first),
        scope=Scope.SUBMIT,
        input=Submission,
        # The other fields are accepted too. Shown them, a model would invent a session id or a time.
        arguments={**wording.SUBMIT_FEEDBACK_ARGUMENTS, "release": None, "context": None},
        parse=_unstringified,
        run=_submit,
        effect=Effect.ADDS,
    )


def _unstringified(arguments: dict[str, Any]) -> dict[str, Any]:
    """These two are advertised as text, so an object or an array often arrives inside a string."""
    return {
        name: decode_if_json(value) if Submission.field_named(name) in ("observed_value", "expected_value") else value
        for name, value in arguments.items()
    }


async def _submit(ctx: Context, fields: dict[str, Any]) -> Content:
    receipt = await feedback.submit_feedback(ctx, fields)
    return receipt.acknowledgement()


async def _list(ctx: Context, query: FeedbackQuery) -> Content:
    return with_short_items(await feedback.list_feedback_page(ctx, query))


async def _get(ctx: Context, which: FeedbackId) -> Feedback:
    return await feedback.get_feedback(ctx, which.id)


TOOLS = [
    Tool(
        name="list_feedback",
        title="List reports",
        description=(
            "List and search the reports that agents have sent, newest first. Every filter given must match. "
            "Long values are cut, and named in the item's `truncated`; get_feedback has them whole."
        ),
        scope=Scope.READ,
        input=FeedbackQuery,
        run=_list,
        effect=Effect.READS,
        untrusted=True,
    ),
    Tool(
        name="get_feedback",
        title="Get a report",
        description="Get one report in full, with its observed and expected values.",
        scope=Scope.READ,
        input=FeedbackId,
        run=_get,
        effect=Effect.READS,
        untrusted=True,
    ),
    Tool(
        name="get_feedback_summary",
        title="Count reports",
        description="Count reports by status, severity and category. Takes the same filters as list_feedback.",
        scope=Scope.READ,
        input=FeedbackFilter,
        run=summarize_feedback,
        effect=Effect.READS,
    ),
]
