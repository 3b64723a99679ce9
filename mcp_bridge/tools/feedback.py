"""Tools that submit, read, update and delete reports."""

from functools import partial
from typing import Any

from pydantic import Field

from backchannel_client.tools import submit_definition
from domain.access.keys import Scope
from domain.common.inputs import Input, Text, decode_if_json, parse_if_json
from domain.feedback.filters import FeedbackFilter
from domain.feedback.intake import Submission
from domain.feedback.listing import FeedbackQuery
from domain.feedback.models import Feedback
from domain.feedback.triage import BulkUpdate, FeedbackUpdate
from mcp_bridge.tools.base import Effect, Tool
from mcp_bridge.tools.changes import SELECTION_ARGUMENTS
from mcp_bridge.tools.results import (
    SIZE_NOTE,
    Content,
    WholeOption,
    as_object,
    truncate_fields,
    truncate_items,
    within_size,
)
from resolvers.context import Context
from resolvers.feedback import intake, read, triage
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.summary import summarize_feedback


class FeedbackId(Input):
    id: Text = Field(description="The report's id.")


class GetById(WholeOption, FeedbackId):
    pass


class UpdateById(FeedbackUpdate, FeedbackId):
    pass


def submit_tool(*, ask_first: bool) -> Tool:
    shared = submit_definition(ask_first=ask_first)
    return Tool(
        name=shared["name"],
        title=shared["title"],
        description=shared["description"],
        scope=Scope.SUBMIT,
        input=Submission,
        # The other fields are accepted but not advertised, or a model would invent a session id or a time.
        arguments={**shared["inputSchema"]["properties"], "release": None, "context": None},
        parse=_decode_values,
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
    receipt = await intake.submit_feedback(ctx, fields)
    return receipt.acknowledgement()


async def _list(ctx: Context, query: FeedbackQuery) -> Content:
    return truncate_items(await read.list_feedback_page(ctx, query))


async def _get(ctx: Context, arguments: GetById) -> Content:
    report = await read.get_feedback(ctx, arguments.id)
    return report if arguments.whole else _within_size(report)


async def _update(ctx: Context, update: UpdateById) -> Content:
    return _within_size(await triage.update_feedback(ctx, update.id, update))


def _within_size(report: Feedback) -> Content:
    return within_size(partial(truncate_fields, as_object(report)))


async def _delete(ctx: Context, arguments: FeedbackId) -> Content:
    return {"deleted": await triage.delete_feedback(ctx, arguments.id)}


TOOLS = [
    Tool(
        name="list_feedback",
        title="List reports",
        description=(
            "List and search the reports that agents have sent, newest first. Every filter given must match. "
            "Long values are cut, and named in the item's `truncated`; get_feedback has more."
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
        description=f"Get one report, with its observed and expected values. {SIZE_NOTE}",
        scope=Scope.READ,
        input=GetById,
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

TRIAGE_TOOLS = [
    Tool(
        name="update_feedback",
        title="Update a report",
        description="Set a report's status, its resolution notes, or both. What you leave out is kept.",
        scope=Scope.TRIAGE,
        input=UpdateById,
        run=_update,
        effect=Effect.UPDATES,
        untrusted=True,
    ),
    Tool(
        name="bulk_update_feedback",
        title="Update many reports",
        description=(
            "Give many reports one status, one note or both. Choose them by ids or by a filter, not both. "
            "Try a filter in list_feedback first, and pass its total as expected_count. "
            "undo_change takes the result's change_id."
        ),
        scope=Scope.TRIAGE,
        input=BulkUpdate,
        arguments=dict.fromkeys([*SELECTION_ARGUMENTS, "status", "resolution_notes"]),
        run=bulk_update_feedback,
        effect=Effect.UPDATES,
    ),
    Tool(
        name="delete_feedback",
        title="Delete a report",
        description=(
            "Delete a report for good. To set one aside and keep it, give it the status dismissed instead. "
            "`deleted` is false if there was no such report."
        ),
        scope=Scope.ADMIN,
        input=FeedbackId,
        run=_delete,
        effect=Effect.DELETES,
    ),
]
