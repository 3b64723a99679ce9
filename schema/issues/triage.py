"""The mutation that updates an issue."""

from typing import Annotated

import strawberry

from domain.feedback.models import Status
from domain.issues import models
from resolvers.issues.triage import update_issue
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
            str | None, argument("Null or empty goes back to the title that its reports give.")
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
