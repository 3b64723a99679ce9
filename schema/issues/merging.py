"""Fields that merge, unmerge and split issues, and the queue of suggested merges."""

from typing import Annotated

import strawberry

from domain.changes import MAX_BULK_IDS
from domain.issues import merging, models
from resolvers.issues.merging import merge_issues, unmerge_issue
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import accept_suggestion, list_suggestions, reject_suggestion
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, field, omit_unset, resolved
from schema.common.paging import First
from schema.feedback.filters import FeedbackFilter
from schema.issues.read import Issue

OneOfPair = Annotated[strawberry.ID, argument("One issue of the pair.")]
OtherOfPair = Annotated[strawberry.ID, argument("The other.")]


@strawberry.type(description="Two issues that may be one problem.")
class MergeSuggestion:
    issue: Issue = field("An open issue.")
    other: Issue = field("The issue that it resembles: an open one, or one that was dismissed before the suggestion.")
    score: float = field("How alike they are, from 0 to 1.")


@strawberry.type
class MergeQueries:
    @resolved("The suggested merges of open issues, best first.", list[MergeSuggestion], {"cost": 10})
    async def merge_suggestions(self, info: Info, first: First = strawberry.UNSET) -> list[merging.MergeSuggestion]:
        return await list_suggestions(info.context.ctx, merging.SuggestionQuery.parse(omit_unset(first=first)))


@strawberry.type
class MergeMutations:
    @resolved(
        "Makes several issues one, for later reports too, and returns the survivor. Needs `triage`.", Issue, TABLE_SCAN
    )
    async def merge_issues(
        self,
        info: Info,
        into: Annotated[strawberry.ID, argument("The issue that survives.")],
        ids: Annotated[list[strawberry.ID], argument("The issues to merge away. These ids then resolve to `into`.")],
        keep_open: Annotated[
            bool, argument("Reopen `into` if any of `ids` is open. Otherwise a closed `into` closes their reports.")
        ] = False,
    ) -> models.Issue:
        merge = merging.IssueMerge.parse({"into": into, "ids": ids, "keep_open": keep_open})
        return await merge_issues(info.context.ctx, merge)

    @resolved("Brings back a merged issue's id, title, note, status and reports. Needs `triage`.", Issue, TABLE_SCAN)
    async def unmerge_issue(
        self, info: Info, id: Annotated[strawberry.ID, argument("The id that was merged away.")]
    ) -> models.Issue:
        return await unmerge_issue(info.context.ctx, models.IssueId.parse({"id": id}))

    @resolved(
        "Moves reports, and later ones like them, to a new issue. An issue that gives all its reports is kept, and "
        "takes the new one's place. Needs `triage`.",
        Issue,
        TABLE_SCAN,
    )
    async def split_issue(
        self,
        info: Info,
        feedback_ids: Annotated[
            list[strawberry.ID] | None, argument(f"Up to {MAX_BULK_IDS:,} reports, already grouped.")
        ] = strawberry.UNSET,
        filter: Annotated[
            FeedbackFilter | None,
            argument(f"In place of `feedbackIds`: every report that matches, {merging.MAX_SPLIT_REPORTS:,} at most."),
        ] = strawberry.UNSET,
    ) -> models.Issue:
        split = merging.IssueSplit.parse(omit_unset(feedback_ids=feedback_ids, filter=filter))
        return await split_issue(info.context.ctx, split)

    @resolved(
        "Merges a suggested pair into the older issue, which stays open if either was. NOT_FOUND if the pair is no "
        "longer suggested. Needs `triage`.",
        Issue,
        TABLE_SCAN,
    )
    async def accept_merge_suggestion(self, info: Info, id: OneOfPair, other: OtherOfPair) -> models.Issue:
        return await accept_suggestion(info.context.ctx, merging.IssuePair.parse({"id": id, "other": other}))

    @resolved("Keeps a pair from ever being suggested. False if it was already rejected, or merged. Needs `triage`.")
    async def reject_merge_suggestion(self, info: Info, id: OneOfPair, other: OtherOfPair) -> bool:
        return await reject_suggestion(info.context.ctx, merging.IssuePair.parse({"id": id, "other": other}))
