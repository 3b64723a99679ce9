"""The mutations that update an issue and comment on it."""

from typing import Annotated

import strawberry

from domain.feedback.models import Status
from domain.issues import models
from domain.issues.activity import MAX_COMMENT, IssueComment
from domain.issues.links import MAX_LINKS
from resolvers.issues.activity import comment_on_issue
from resolvers.issues.triage import update_issue
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, omit_unset, resolved
from schema.issues.read import Issue, IssueId

NewStatus = Annotated[
    Status | None, argument("Passed on to its open reports. Reopening also reaches those that closing closed.")
]
Title = Annotated[str | None, argument("Null or empty goes back to the title that its reports give.")]
FixRelease = Annotated[
    str | None, argument("The release with the fix. Null or empty clears it, as does resolving without it.")
]
PublicNote = Annotated[
    str | None,
    argument(f"What any agent may read: {models.MAX_PUBLIC_NOTE:,} characters at most. Null or empty clears it."),
]
Assignee = Annotated[str | None, argument("Who works on it. Null or empty clears it.")]
Links = Annotated[list[str] | None, argument(f"Replaces its links: {MAX_LINKS} http or https addresses at most.")]
ExpectedNote = Annotated[
    str | None, argument("One issue's note as you last read it, null for none. If it has changed, nothing changes.")
]


@strawberry.type
class IssueMutations:
    @resolved("Changes an issue. What is left out is kept. Needs `triage`.", Issue, TABLE_SCAN)
    async def update_issue(
        self,
        info: Info,
        id: IssueId,
        status: NewStatus = strawberry.UNSET,
        title: Title = strawberry.UNSET,
        resolved_in_release: FixRelease = strawberry.UNSET,
        public_note: PublicNote = strawberry.UNSET,
        assignee: Assignee = strawberry.UNSET,
        links: Links = strawberry.UNSET,
        expected_public_note: ExpectedNote = strawberry.UNSET,
    ) -> models.Issue:
        given = omit_unset(
            id=id,
            status=status,
            title=title,
            resolved_in_release=resolved_in_release,
            public_note=public_note,
            assignee=assignee,
            links=links,
            expected_public_note=expected_public_note,
        )
        return await update_issue(info.context.ctx, models.IssueUpdate.parse(given))

    @resolved("Adds a comment to an issue's `activity`. Reporting agents never see it. Needs `triage`.", Issue)
    async def comment_on_issue(
        self, info: Info, id: IssueId, text: Annotated[str, argument(f"{MAX_COMMENT:,} characters at most.")]
    ) -> models.Issue:
        return await comment_on_issue(info.context.ctx, IssueComment.parse({"id": id, "text": text}))
