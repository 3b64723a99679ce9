"""Tools that list and undo bulk changes."""

from domain.access.keys import Scope
from domain.changes import ChangeId
from domain.common.inputs import Input
from mcp_bridge.tools.base import Effect, Tool
from resolvers.changes.undo import recent_changes, undo_change

# `up_to` is left out, since no tool returns a stream cursor.
SELECTION_ARGUMENTS = ("ids", "filter", "exclude_ids", "expected_count", "dry_run")

TOOLS = [
    Tool(
        name="list_changes",
        title="List bulk changes",
        description="List the bulk changes of the last 24 hours, newest first, to find one whose answer was lost.",
        scope=Scope.READ,
        input=Input,
        run=lambda ctx, _: recent_changes(ctx),
        effect=Effect.READS,
    ),
    Tool(
        name="undo_change",
        title="Undo a bulk change",
        description=(
            "Undo a bulk change of the last 24 hours, by its change_id. "
            "Reports and issues that have been changed since are skipped."
        ),
        scope=Scope.TRIAGE,
        input=ChangeId,
        run=lambda ctx, arguments: undo_change(ctx, arguments.id),
        effect=Effect.UPDATES,
    ),
]
