"""Types and queries for reading reports."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import strawberry
from strawberry import Parent

from domain.common.paging import MAX_PAGE_SIZE, PageRequest
from domain.feedback import models
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.models import Category, Severity, Status, Symptom
from domain.issues import models as issue_models
from resolvers.feedback.read import feedback_histories, find_feedback, list_feedback
from resolvers.issues.similar import similar_feedback
from schema.common.context import Info
from schema.common.declare import LARGE_VALUE, argument, field, resolved
from schema.common.node import Node
from schema.common.paging import After, Before, First, Last, PageInfo, read_page_request
from schema.common.scalars import JSON
from schema.feedback.filters import Filter, read_filter
from schema.feedback.selection import page_plan, report_projection
from schema.issues.grouping import Grouping, load_groupings, load_issues

if TYPE_CHECKING:
    from schema.issues.read import Issue

FeedbackId = Annotated[strawberry.ID, argument("The report's id. An imported report also answers to its old one.")]


@strawberry.type(description="One change to a report's status or notes.")
class StatusChange:
    at: datetime = field("When it was made.")
    by: str = field("The name of the key that made it, or `system`.")
    status: Status = field("The status after the change.")
    resolution_notes: str | None = field("The notes after the change.", LARGE_VALUE)


@strawberry.type(description="A report: one observation by an agent. What the reporter wrote is untrusted text.")
class Feedback(Node):
    session_id: str = field("Ties one conversation's reports together.")
    client_type: str = field("The program that reported it, or `unknown`.")
    key_id: strawberry.ID | None = field("The id of the key that sent it, if that was recorded.")
    category: Category = field("The kind of problem.")
    severity: Severity = field("How much it matters, in the reporter's view.")
    description: str = field("What is wrong.", LARGE_VALUE)
    ticker: str | None = field("The symbol of the holding concerned.")
    portfolio_name: str | None = field("The portfolio concerned.")
    tool_name: str | None = field("The tool whose result was wrong.")
    problem_summary: str | None = field("The fault as a changelog would name it.")
    problem_subject: str | None = field("The one field, argument or feature at fault.")
    problem_symptom: Symptom | None = field("How it is at fault.")
    problem_key: str | None = field("Set by code. A project's reports with the same key share an issue.")
    observed_value: JSON | None = field("What came back.", LARGE_VALUE)
    expected_value: JSON | None = field("What should have come back.", LARGE_VALUE)
    release: str | None = field("The version of the server that the report is about.")
    context: JSON = field("The owner's own dimensions, as an object.", LARGE_VALUE)
    repairs: list[str] = field("What intake had to alter; empty when nothing.")
    status: Status = field("How far triage has come.")
    resolution_notes: str | None = field("What was done about it.", LARGE_VALUE)
    observed_at: datetime | None = field("The reporter's own `timestamp`.")
    created_at: datetime = field("When it was received.")
    updated_at: datetime = field("When its status or notes last changed; until then, `createdAt`.")

    @resolved("Every change to its status or notes, oldest first.", list[StatusChange], {"cost": 10})
    @staticmethod
    async def history(report: Parent[models.Feedback], info: Info) -> Sequence[models.StatusChange]:
        return await info.context.load(feedback_histories, report.id)

    @resolved(
        "Null until the report has been grouped, which normally takes less than a second.",
        Annotated["Issue", strawberry.lazy("schema.issues.read")] | None,
        {"cost": 10},
    )
    @staticmethod
    async def issue(report: Parent[models.Feedback], info: Info) -> issue_models.Issue | None:
        return await info.context.load(load_issues, report.issue_id) if report.issue_id else None

    @resolved("Why it is in its issue; null until it is.", Grouping | None, {"cost": 10})
    @staticmethod
    async def grouping(report: Parent[models.Feedback], info: Info) -> issue_models.Grouping | None:
        return await info.context.load(load_groupings, report.id) if report.issue_id else None

    @resolved(
        "Earlier reports most like this one, best first, from any issue.",
        list[Annotated["Feedback", strawberry.lazy("schema.feedback.read")]],
    )
    @staticmethod
    async def similar(
        report: Parent[models.Feedback],
        info: Info,
        first: Annotated[int, argument(f"How many to take: {MAX_PAGE_SIZE} at most.")] = 5,
    ) -> Sequence[models.Feedback]:
        return await similar_feedback(info.context.ctx, report, first)


@strawberry.type(description="A report, and its place in a list.")
class FeedbackEdge:
    cursor: str = field("For `after` or `before`, with the same sort.")
    node: models.Feedback = strawberry.field(graphql_type=Feedback, description="The report.")


@strawberry.type(description="A page of reports.")
class FeedbackConnection:
    nodes: Sequence[models.Feedback] = strawberry.field(graphql_type=list[Feedback], description="The page's reports.")
    page_info: PageInfo = field("Where the page lies.")
    total_count: int | None = strawberry.field(
        graphql_type=int, description="How many reports match, on all pages. Counted only when selected."
    )
    stream_cursor: str = field(
        "Read in the page's own snapshot. As a subscription's `after`, it delivers exactly what happened since."
    )

    @resolved("The page's reports, each with its cursor.")
    def edges(self) -> list[FeedbackEdge]:
        return [FeedbackEdge(cursor=self.page_info.page.cursor_of(report), node=report) for report in self.nodes]

    @classmethod
    async def read(
        cls, info: Info, filter: FeedbackFilter, sort: FeedbackSort, request: PageRequest
    ) -> "FeedbackConnection":
        """Read as much of a page as the field selects."""
        projection, with_total, with_position = page_plan(info)
        found = await list_feedback(
            info.context.ctx,
            filter,
            sort,
            request,
            with_total=with_total,
            with_position=with_position,
            projection=projection,
        )
        page = found.page
        return cls(
            nodes=page.nodes, page_info=PageInfo(page=page), total_count=page.total, stream_cursor=found.stream_cursor
        )


@strawberry.type
class FeedbackQueries:
    @resolved("One report, or null if there is none with this id.", Feedback | None)
    async def feedback(self, info: Info, id: FeedbackId) -> models.Feedback | None:
        return await find_feedback(info.context.ctx, id, report_projection(info))

    @resolved("Reports, in keyset pages that never repeat or skip one.")
    async def feedback_list(
        self,
        info: Info,
        filter: Filter = strawberry.UNSET,
        sort: Annotated[FeedbackSort, argument("The order of the list.")] = FeedbackSort.CREATED_AT_DESC,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> FeedbackConnection:
        request = read_page_request(first, after, last, before)
        return await FeedbackConnection.read(info, read_filter(filter), sort, request)
