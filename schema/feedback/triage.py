"""Mutations that update and delete reports."""

from typing import Annotated

import strawberry

from domain import changes
from domain.feedback import models, triage
from domain.feedback.models import Status
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.triage import delete_feedback, update_feedback
from schema.changes import BulkResult, DryRun, ExcludeIds, ExpectedCount
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, omit_unset, resolved
from schema.feedback.filters import FeedbackFilter
from schema.feedback.read import Feedback, FeedbackId

Notes = Annotated[str | None, argument("What was done. Left out, the note is kept; null or empty clears it.")]
NewStatus = Annotated[Status | None, argument("The new status. Left out, it is kept.")]
ExpectedNotes = Annotated[
    str | None, argument("One report's note as you last read it, null for none. If it has changed, nothing changes.")
]


@strawberry.type(description="What a bulk update did.")
class BulkUpdate(BulkResult):
    pass


@strawberry.type
class TriageMutations:
    @resolved("Changes a report's status or notes. Needs `triage`.", Feedback)
    async def update_feedback(
        self,
        info: Info,
        id: FeedbackId,
        status: NewStatus = strawberry.UNSET,
        resolution_notes: Notes = strawberry.UNSET,
        expected_notes: ExpectedNotes = strawberry.UNSET,
    ) -> models.Feedback:
        given = omit_unset(status=status, resolution_notes=resolution_notes, expected_notes=expected_notes)
        return await update_feedback(info.context.ctx, id, triage.FeedbackUpdate.parse(given))

    @resolved("Changes reports, by `ids` or by `filter`, and can be undone. Needs `triage`.", BulkUpdate, TABLE_SCAN)
    async def bulk_update_feedback(
        self,
        info: Info,
        *,
        ids: Annotated[
            list[strawberry.ID] | None, argument(f"Up to {changes.MAX_BULK_IDS:,} reports.")
        ] = strawberry.UNSET,
        filter: Annotated[
            FeedbackFilter | None,
            argument("Every report that matches, changed in chunks. It must still narrow once blanks are dropped."),
        ] = strawberry.UNSET,
        up_to: Annotated[
            str | None, argument("A `streamCursor`. Reports that arrived after it are left alone.")
        ] = strawberry.UNSET,
        exclude_ids: ExcludeIds = strawberry.UNSET,
        expected_count: ExpectedCount = strawberry.UNSET,
        dry_run: DryRun = strawberry.UNSET,
        status: NewStatus = strawberry.UNSET,
        resolution_notes: Notes = strawberry.UNSET,
        expected_notes: ExpectedNotes = strawberry.UNSET,
    ) -> changes.BulkResult:
        given = omit_unset(ids=ids, filter=filter, up_to=up_to, exclude_ids=exclude_ids, expected_count=expected_count)
        given |= omit_unset(
            dry_run=dry_run, status=status, resolution_notes=resolution_notes, expected_notes=expected_notes
        )
        return await bulk_update_feedback(info.context.ctx, triage.BulkUpdate.parse(given))

    @resolved("Deletes a report for good. False when there was no such report. Needs `admin`.")
    async def delete_feedback(self, info: Info, id: FeedbackId) -> bool:
        return await delete_feedback(info.context.ctx, id)
