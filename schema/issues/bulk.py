"""The mutation that changes many issues."""

from typing import Annotated

import strawberry

from domain import changes
from domain.changes import MAX_BULK_IDS
from domain.issues.bulk import IssueBulkUpdate
from resolvers.issues.bulk import bulk_update_issues
from schema.changes import BulkResult, DryRun, ExcludeIds, ExpectedCount
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, omit_unset, resolved
from schema.issues.filters import IssueFilter
from schema.issues.triage import Assignee, ExpectedNote, FixRelease, Links, NewStatus, PublicNote, Title


@strawberry.type(description="What a bulk update of issues did.")
class IssueBulkResult(BulkResult):
    pass


@strawberry.type
class IssueBulkMutations:
    @resolved(
        "Changes issues, by `ids` or by `filter`, and can be undone. A title or links need one id. Needs `triage`.",
        IssueBulkResult,
        TABLE_SCAN,
    )
    async def bulk_update_issues(
        self,
        info: Info,
        *,
        ids: Annotated[list[strawberry.ID] | None, argument(f"Up to {MAX_BULK_IDS:,} issues.")] = strawberry.UNSET,
        filter: Annotated[
            IssueFilter | None, argument("Every issue that matches. It must still narrow once blanks are dropped.")
        ] = strawberry.UNSET,
        up_to: Annotated[
            str | None, argument("A `streamCursor`. Issues that began or regressed after it are left alone.")
        ] = strawberry.UNSET,
        exclude_ids: ExcludeIds = strawberry.UNSET,
        expected_count: ExpectedCount = strawberry.UNSET,
        dry_run: DryRun = strawberry.UNSET,
        status: NewStatus = strawberry.UNSET,
        assignee: Assignee = strawberry.UNSET,
        resolved_in_release: FixRelease = strawberry.UNSET,
        public_note: PublicNote = strawberry.UNSET,
        expected_public_note: ExpectedNote = strawberry.UNSET,
        title: Title = strawberry.UNSET,
        links: Links = strawberry.UNSET,
    ) -> changes.BulkResult:
        given = omit_unset(ids=ids, filter=filter, up_to=up_to, exclude_ids=exclude_ids, expected_count=expected_count)
        given |= omit_unset(dry_run=dry_run, status=status, assignee=assignee, resolved_in_release=resolved_in_release)
        given |= omit_unset(
            public_note=public_note, expected_public_note=expected_public_note, title=title, links=links
        )
        return await bulk_update_issues(info.context.ctx, IssueBulkUpdate.parse(given))
