"""Tools that change and delete reports."""

from typing import Any

from domain.access.keys import Scope
from domain.common.inputs import decode_if_json
from domain.feedback.models import Feedback
from domain.feedback.triage import BulkUpdate, FeedbackUpdate
from mcp_bridge.feedback import FeedbackId
from mcp_bridge.results import Content
from mcp_bridge.tools import Effect, Tool
from resolvers.context import Context
from resolvers.feedback import triage


class UpdateById(FeedbackUpdate, FeedbackId):
    pass


def _bulk_update(arguments: dict[str, Any]) -> BulkUpdate:
    """Some clients send an object inside a string."""
    return BulkUpdate.parse(arguments | {"filter": decode_if_json(arguments.get("filter"))})


async def _update(ctx: Context, update: UpdateById) -> Feedback:
    return await triage.update_feedback(ctx, update.id, update)


async def _delete(ctx: Context, which: FeedbackId) -> Content:
    return {"deleted": await triage.delete_feedback(ctx, which.id)}


TOOLS = [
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
            "Give many reports one status, and optionally one note. Choose them by ids or by a filter, not both. "
            "Try a filter in list_feedback first, to see what it matches."
        ),
        scope=Scope.TRIAGE,
        input=BulkUpdate,
        # No tool gives out the stream cursor that `up_to` takes.
        arguments=dict.fromkeys(["ids", "filter", "status", "resolution_notes"]),
        parse=_bulk_update,
        run=triage.bulk_update_feedback,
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
