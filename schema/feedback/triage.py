"""Mutations that update and delete reports."""

from typing import Annotated

import strawberry

from domain.feedback import models, triage
from domain.feedback.models import Status
from resolvers.feedback.triage import bulk_update_feedback, delete_feedback, update_feedback
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, field, omit_unset, resolved
from schema.feedback.filters import FeedbackFilter
from schema.feedback.read import Feedback, FeedbackId

Notes = Annotated[str | None, argument("What was done. Left out, the note is kept; null or empty clears it.")]


@strawberry.type(description="What a bulk update did.")
class BulkUpdate:
    updated: int = field("The reports matched, changed or not.")
    not_found: list[strawberry.ID] = field("The given ids that belong to no report.")


@strawberry.type
class TriageMutations:
    @resolved("Changes a report's status or notes. Needs `triage`.", Feedback)
    async def update_feedback(
        self,
        info: Info,
        id: FeedbackId,
        status: Annotated[Status | None, argument("The new status. Left out, it is kept.")] = strawberry.UNSET,
        resolution_notes: Notes = strawberry.UNSET,
    ) -> models.Feedback:
        update = triage.FeedbackUpdate.parse(omit_unset(status=status, resolution_notes=resolution_notes))
        return await update_feedback(info.context.ctx, id, update)

    @resolved("Changes many reports, chosen by `ids` or by `filter`. Needs `triage`.", BulkUpdate, TABLE_SCAN)
    async def bulk_update_feedback(
        self,
        info: Info,
        *,
        ids: Annotated[
            list[strawberry.ID] | None, argument(f"Up to {triage.MAX_BULK_IDS:,} reports, changed in one transaction.")
        ] = strawberry.UNSET,
        filter: Annotated[
            FeedbackFilter | None,
            argument("Every report that matches, changed in chunks. It must still narrow once blanks are dropped."),
        ] = strawberry.UNSET,
        up_to: Annotated[
            str | None, argument("A `streamCursor`. Reports that arrived after it are left alone.")
        ] = strawberry.UNSET,
        status: Annotated[Status, argument("The status for all of them.")],
        resolution_notes: Notes = strawberry.UNSET,
    ) -> triage.BulkResult:
        given = omit_unset(ids=ids, filter=filter, up_to=up_to, status=status, resolution_notes=resolution_notes)
        return await bulk_update_feedback(info.context.ctx, triage.BulkUpdate.parse(given))

    @resolved("Deletes a report for good. False when there was no such report. Needs `admin`.")
    async def delete_feedback(self, info: Info, id: FeedbackId) -> bool:
        return await delete_feedback(info.context.ctx, id)
