"""An issue's relations, and the list of issues."""

from collections.abc import Sequence
from typing import Annotated, Any

import strawberry
from strawberry import Parent

from domain.common.paging import MAX_PAGE_SIZE, Page
from domain.feedback import filters
from domain.feedback.breakdown import Bucket
from domain.feedback.models import Feedback
from domain.feedback.summary import TrendPoint
from domain.issues import merging, models
from domain.issues.activity import ActivityEntry, ActivityQuery
from domain.issues.models import RECENT_DAYS, IssueSort
from resolvers.issues.activity import list_activity
from resolvers.issues.merging import list_merged
from resolvers.issues.read import (
    commonest_values,
    example_reports,
    issue_trends,
    issue_url,
    page_issues,
    recent_session_counts,
    regressing_release,
)
from resolvers.issues.repository import new_issue_url
from resolvers.issues.similar import similar_issues
from schema.common.context import Info
from schema.common.declare import LOOKUP, argument, omit_unset, resolved
from schema.common.filters import IssueFilter
from schema.common.models import derived_from
from schema.common.node import Node
from schema.common.paging import After, Before, Connection, First, Last, Streamed, read_page_request, wants_total
from schema.feedback.read import FeedbackConnection, selected_page

_SIMILAR = 5


@derived_from(ActivityEntry)
class IssueActivity:
    pass


@derived_from(models.Issue)
class Issue(Node):
    @resolved("The address of its page in the dashboard.")
    @staticmethod
    def url(issue: Parent[models.Issue], info: Info) -> str:
        return issue_url(info.context.ctx, issue.id)

    @resolved("Its reports on each of the last 30 UTC days, ending with today.", {"cost": 60})
    @staticmethod
    async def trend(issue: Parent[models.Issue], info: Info) -> Sequence[TrendPoint]:
        return await info.context.load(issue_trends, issue.id) or ()

    @resolved("The 20 releases with the most of its reports, largest first.")
    @staticmethod
    async def releases(issue: Parent[models.Issue], info: Info) -> list[Bucket]:
        return await commonest_values(info.context.ctx, issue.id, "release")

    @resolved("The 20 clients with the most of its reports, largest first.")
    @staticmethod
    async def clients(issue: Parent[models.Issue], info: Info) -> list[Bucket]:
        return await commonest_values(info.context.ctx, issue.id, "client")

    @resolved("The 20 environments with the most of its reports, largest first.")
    @staticmethod
    async def environments(issue: Parent[models.Issue], info: Info) -> list[Bucket]:
        return await commonest_values(info.context.ctx, issue.id, "environment")

    @resolved("A few of its reports that differ from each other.")
    @staticmethod
    async def examples(issue: Parent[models.Issue], info: Info) -> list[Feedback]:
        return await example_reports(info.context.ctx, issue.id)

    @resolved("The release in which it came back. Null unless it has regressed, by a report that names one.")
    @staticmethod
    async def regressed_in(issue: Parent[models.Issue], info: Info) -> str | None:
        found = await regressing_release(info.context.ctx, issue)
        return found.release if found else None

    @resolved(f"How many sessions have reported it in the last {RECENT_DAYS} UTC days, counting today.", LOOKUP)
    @staticmethod
    async def recent_session_count(issue: Parent[models.Issue], info: Info) -> int:
        return await info.context.load(recent_session_counts, issue.id) or 0

    @resolved("Its latest comments and changes, with those of the issues merged into it, oldest first.")
    @staticmethod
    async def activity(
        issue: Parent[models.Issue],
        info: Info,
        last: Annotated[int | None, argument(f"How many to take: {MAX_PAGE_SIZE} at most.")] = MAX_PAGE_SIZE,
        before: Annotated[strawberry.ID | None, argument("An entry's id, to take older ones.")] = strawberry.UNSET,
    ) -> Sequence[ActivityEntry]:
        return await list_activity(
            info.context.ctx, issue.id, ActivityQuery.parse(omit_unset(last=last, before=before))
        )

    @resolved(
        "The new-issue page of the project's `repository`, filled with this one. Null if none is set.",
        {"cost": 400},
    )
    @staticmethod
    async def new_issue_url(issue: Parent[models.Issue], info: Info) -> str | None:
        return await new_issue_url(info.context.ctx, issue.id)

    @resolved("The latest 100 issues that were merged into it, newest first.", LOOKUP)
    @staticmethod
    async def merged(issue: Parent[models.Issue], info: Info) -> Sequence[merging.MergedIssue]:
        return await list_merged(info.context.ctx, issue.id)

    @resolved("Its reports, newest first.", graphql_type=FeedbackConnection)
    @staticmethod
    async def feedback(
        issue: Parent[models.Issue],
        info: Info,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> Page[Any]:
        return await selected_page(
            info,
            filters.FeedbackFilter.parse({"issue_id": str(issue.id)}),
            filters.FeedbackSort.CREATED_AT_DESC,
            read_page_request(first, after, last, before),
        )

    @resolved(
        "The issues most like this one, earlier or later, best first.",
        graphql_type=list[Annotated["Issue", strawberry.lazy("schema.issues.read")]],
    )
    @staticmethod
    async def similar(
        issue: Parent[models.Issue],
        info: Info,
        first: Annotated[int | None, argument(f"How many to take: {MAX_PAGE_SIZE} at most.")] = _SIMILAR,
    ) -> Sequence[models.Issue]:
        return await similar_issues(info.context.ctx, issue, _SIMILAR if first is None else first)


@strawberry.type(description="A page of issues.")
class IssueConnection(Connection[Issue], Streamed):
    pass


@strawberry.type
class IssueQueries:
    @resolved(
        "Issues, in keyset pages. One that gains a report between two pages may move to a page already read.",
        graphql_type=IssueConnection,
    )
    async def issues(
        self,
        info: Info,
        filter: Annotated[IssueFilter | None, argument("Which issues. Left out, all of them.")] = strawberry.UNSET,
        sort: Annotated[IssueSort, argument("The order of the list.")] = IssueSort.LAST_SEEN_DESC,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> Page[models.Issue]:
        issue_filter, request = models.IssueFilter.parse(filter or {}), read_page_request(first, after, last, before)
        return await page_issues(info.context.ctx, issue_filter, sort, request, with_total=wants_total(info))
