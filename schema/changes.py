"""What bulk changes to reports and issues share, and undoing them."""

from datetime import datetime
from typing import Annotated

import strawberry

from domain import changes
from domain.changes import MAX_BULK_IDS
from resolvers.changes.undo import recent_changes, undo_change
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, field, resolved
from schema.common.enums import describe_enum

ExcludeIds = Annotated[list[strawberry.ID] | None, argument(f"Up to {MAX_BULK_IDS:,} matches to leave alone.")]
ExpectedCount = Annotated[
    int | None, argument("If another number match, `excludeIds` aside, nothing changes and the answer is an error.")
]
DryRun = Annotated[bool | None, argument("Change nothing, and answer with the counts that the change would give.")]

describe_enum(
    changes.ChangeSubject, "What a bulk change was made to.", REPORTS="Reports.", ISSUES="Issues, and their reports."
)


@strawberry.type
class BulkResult:
    updated: int = field("How many matched, changed or not.")
    not_found: list[strawberry.ID] = field("The given ids that belong to nothing.")
    notes_replaced: int = field("How many of the matches had another note, which this one replaced.")
    change_id: strawberry.ID | None = field("What `undoChange` takes, for 24 hours. Null after a dry run.")


@strawberry.type(description="A bulk change that can be undone.")
class Change:
    id: strawberry.ID = field("What `undoChange` takes.")
    subject: changes.ChangeSubject = field("What it was made to.")
    by: str = field("The name of the key that made it.")
    at: datetime = field("When it began.")
    changed: int = field("The reports or issues that it has changed so far.")


@strawberry.type(description="What an undo did.")
class UndoResult:
    restored: int = field("The reports or issues that are now as they were before the change.")
    skipped: int = field("Those that had been changed, deleted or restored since.")


@strawberry.type
class ChangeQueries:
    @resolved(f"The last day's bulk changes, newest first, {changes.MAX_LISTED_CHANGES} at most.", list[Change])
    async def recent_changes(self, info: Info) -> list[changes.Change]:
        return (await recent_changes(info.context.ctx)).items


@strawberry.type
class ChangeMutations:
    @resolved(
        "Undoes a bulk change, except where a row has been changed since. Needs `triage`.", UndoResult, TABLE_SCAN
    )
    async def undo_change(
        self, info: Info, id: Annotated[strawberry.ID, argument("The `changeId` of a change of the last 24 hours.")]
    ) -> changes.UndoResult:
        return await undo_change(info.context.ctx, id)
