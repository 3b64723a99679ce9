"""Types and queries for reading issues."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import Parent

from domain.common.paging import MAX_PAGE_SIZE
from domain.feedback import filters
from domain.feedback.models import Category, Severity, Status
from domain.issues import merging, models
from domain.issues.activity import ActivityEntry, ActivityQuery
from domain.issues.models import RECENT_DAYS, IssueSort
from resolvers.issues.activity import list_activity
from resolvers.issues.merging import list_merged
from resolvers.issues.read import find_issue, list_issues, recent_session_counts
from resolvers.issues.repository import new_issue_url
from resolvers.issues.similar import similar_issues
from schema.common.context import Info
from schema.common.declare import argument, field, omit_unset, resolved
from schema.common.node import Node
from schema.common.paging import After, Before, Connection, First, Last, read_page_request, wants_total
from schema.feedback.read import FeedbackConnection
from schema.issues.activity import IssueActivity
from schema.issues.filters import IssueFilter

_SIMILAR = 5

IssueId = Annotated[strawberry.ID, argument("The issue's id. One that was merged away stands for the survivor.")]


@strawberry.type(description="An issue that has been merged away. `unmergeIssue` brings it back.")
class MergedIssue:
    id: strawberry.ID = field("The id that it had.")
    title: str | None = field("Untrusted text. Null if the report that gave the title is gone, or is not known.")
    rule: str = field("`merged` if the owner merged it, and `judge` if a language model did.")
    merged_at: datetime | None = field("Null for a merge that was stored in data format 0007.")


@strawberry.type(description="The reports of one problem.")
class Issue(Node):
    title: str = field("The owner's, else its most typical summary, else its first line or error. Untrusted text.")
    tool_name: str | None = field("The tool that its first report named.")
    category: Category = field("The category of its first report.")
    status: Status = field("How far triage has come.")
    severity: Severity = field("The highest among its reports.")
    count: int = field("How many reports it has.")
    session_count: int = field("How many distinct sessions those came from.")
    first_seen: datetime = field("When its oldest report was received.")
    last_seen: datetime = field("When its newest report was received.")
    regressed: bool = field("Whether a report has reopened it since it was last resolved.")
    resolved_in_release: str | None = field("The release with the fix. Reports from older ones do not reopen it.")
    public_note: str | None = field("What any agent may read through `get_diagnostics`.")
    assignee: str | None = field("Who works on it.")
    links: list[str] = field("The http and https addresses that the team has attached, such as a pull request's.")

    @resolved(
        f"How many sessions have reported it in the last {RECENT_DAYS} UTC days, counting today.", int, {"cost": 10}
    )
    @staticmethod
    async def recent_session_count(issue: Parent[models.Issue], info: Info) -> int:
        return await info.context.load(recent_session_counts, issue.id)

    @resolved(
        "Its latest comments and changes, with those of the issues merged into it, oldest first.", list[IssueActivity]
    )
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
        None,
        {"cost": 400},
    )
    @staticmethod
    async def new_issue_url(issue: Parent[models.Issue], info: Info) -> str | None:
        return await new_issue_url(info.context.ctx, issue.id)

    @resolved("The latest 100 issues that were merged into it, newest first.", list[MergedIssue], {"cost": 10})
    @staticmethod
    async def merged(issue: Parent[models.Issue], info: Info) -> Sequence[merging.MergedIssue]:
        return await list_merged(info.context.ctx, issue.id)

    @resolved("Its reports, newest first.")
    @staticmethod
    async def feedback(
        issue: Parent[models.Issue],
        info: Info,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> FeedbackConnection:
        return await FeedbackConnection.read(
            info,
            filters.FeedbackFilter.parse({"issue_id": str(issue.id)}),
            filters.FeedbackSort.CREATED_AT_DESC,
            read_page_request(first, after, last, before),
        )

    @resolved(
        "The issues most like this one, earlier or later, best first.",
        list[Annotated["Issue", strawberry.lazy("schema.issues.read")]],
    )
    @staticmethod
    async def similar(
        issue: Parent[models.Issue],
        info: Info,
        first: Annotated[int | None, argument(f"How many to take: {MAX_PAGE_SIZE} at most.")] = _SIMILAR,
    ) -> Sequence[models.Issue]:
        return await similar_issues(info.context.ctx, issue, _SIMILAR if first is None else first)


@strawberry.type(description="A page of issues.")
class IssueConnection(Connection[Issue]):
    stream_cursor: str = field(
        "Read in the page's own snapshot. As the `after` of `issueEvents`, it delivers exactly what happened since."
    )

    @resolved("How many issues match, on all pages. Counted only when selected.", int)
    def total_count(self) -> int | None:
        return self.page.total


@strawberry.type
class IssueQueries:
    @resolved("One issue, or null if there is none with this id.", Issue | None)
    async def issue(self, info: Info, id: IssueId) -> models.Issue | None:
        return await find_issue(info.context.ctx, id)

    @resolved("Issues, in keyset pages. One that gains a report between two pages may move to a page already read.")
    async def issues(
        self,
        info: Info,
        filter: Annotated[IssueFilter | None, argument("Which issues. Left out, all of them.")] = strawberry.UNSET,
        sort: Annotated[IssueSort, argument("The order of the list.")] = IssueSort.LAST_SEEN_DESC,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> IssueConnection:
        issue_filter, request = models.IssueFilter.parse(filter or {}), read_page_request(first, after, last, before)
        page, cursor = await list_issues(info.context.ctx, issue_filter, sort, request, with_total=wants_total(info))
        return IssueConnection(page=page, stream_cursor=cursor)
