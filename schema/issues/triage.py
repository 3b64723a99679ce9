"""Mutations that update, merge and split issues."""

from typing import Annotated

import strawberry

from domain.feedback.models import Status
from domain.feedback.triage import MAX_BULK_IDS
from domain.issues import models
from resolvers.issues.triage import merge_issues, split_issue, update_issue
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, omit_unset, resolved
from schema.issues.read import Issue, IssueId


@strawberry.type
class IssueMutations:
    @resolved("Changes an issue. What is left out is kept. Needs `triage`.", Issue, TABLE_SCAN)
    async def update_issue(
        self,
        info: Info,
        id: IssueId,
        status: Annotated[
            Status | None, argument("Passed on to the issue's new and acknowledged reports.")
        ] = strawberry.UNSET,
        title: Annotated[
            str | None, argument("Null or empty goes back to the first line of its first report.")
        ] = strawberry.UNSET,
        resolved_in_release: Annotated[
            str | None, argument("The release with the fix. Null or empty clears it.")
        ] = strawberry.UNSET,
        public_note: Annotated[
            str | None,
            argument(
                f"What any agent may read: {models.MAX_PUBLIC_NOTE:,} characters at most. Null or empty clears it."
            ),
        ] = strawberry.UNSET,
    ) -> models.Issue:
        given = omit_unset(
            id=id, status=status, title=title, resolved_in_release=resolved_in_release, public_note=public_note
        )
        return await update_issue(info.context.ctx, models.IssueUpdate.parse(given))

    @resolved(
        "Makes several issues one, for later reports too, and returns the survivor. Needs `triage`.", Issue, TABLE_SCAN
    )
    async def merge_issues(
        self,
        info: Info,
        into: Annotated[strawberry.ID, argument("The issue that survives.")],
        ids: Annotated[list[strawberry.ID], argument("The issues to merge away. These ids then resolve to `into`.")],
    ) -> models.Issue:
        return await merge_issues(info.context.ctx, models.IssueMerge.parse({"into": into, "ids": ids}))

    @resolved(
        "Moves reports, and later ones like them, to a new issue. An issue left with no report is deleted. "
        "Needs `triage`.",
        Issue,
        TABLE_SCAN,
    )
    async def split_issue(
        self,
        info: Info,
        feedback_ids: Annotated[list[strawberry.ID], argument(f"Up to {MAX_BULK_IDS:,} reports, already grouped.")],
    ) -> models.Issue:
        return await split_issue(info.context.ctx, models.IssueSplit.parse({"feedback_ids": feedback_ids}))
