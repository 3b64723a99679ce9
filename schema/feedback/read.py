"""A report's relations, and the queries that read only as much of a report as is selected."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import strawberry
from strawberry import Parent

from domain.calls.timeline import Call
from domain.common.paging import MAX_PAGE_SIZE, Page, PageRequest
from domain.feedback import models
from domain.feedback.differences import Difference, differences
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.projection import JSON_FIELDS
from domain.issues import models as issue_models
from resolvers.calls.timeline import calls_before
from resolvers.feedback.read import feedback_histories, find_feedback, page_feedback
from resolvers.issues.read import find_issues, get_groupings
from resolvers.issues.similar import similar_feedback
from schema.common.context import Info
from schema.common.declare import LOOKUP, argument, resolved
from schema.common.filters import Filter, read_filter
from schema.common.models import derived_from
from schema.common.node import Node
from schema.common.paging import After, Before, Connection, First, Last, Streamed, read_page_request
from schema.feedback.selection import page_plan, report_projection

if TYPE_CHECKING:
    from schema.issues.read import Issue


@derived_from(models.StatusChange, large=["resolution_notes"])
class StatusChange:
    pass


@derived_from(models.Feedback, large=["description", "resolution_notes", *JSON_FIELDS])
class Feedback(Node):
    @resolved("Where its observed and expected values differ.", {"cost": 40})
    @staticmethod
    def differences(report: Parent[models.Feedback]) -> list[Difference]:
        return differences(report.observed_value, report.expected_value)

    @resolved("The last few calls of its session or trace before it, oldest first.")
    @staticmethod
    async def calls_before(report: Parent[models.Feedback], info: Info) -> list[Call]:
        return await calls_before(info.context.ctx, report)

    @resolved("Every change to its status or notes, oldest first.", LOOKUP)
    @staticmethod
    async def history(report: Parent[models.Feedback], info: Info) -> Sequence[models.StatusChange]:
        return await info.context.load(feedback_histories, report.id) or ()

    @resolved(
        "Null until the report has been grouped, which normally takes less than a second.",
        LOOKUP,
        Annotated["Issue", strawberry.lazy("schema.issues.read")] | None,
    )
    @staticmethod
    async def issue(report: Parent[models.Feedback], info: Info) -> issue_models.Issue | None:
        return await info.context.load(find_issues, report.issue_id) if report.issue_id else None

    @resolved("Why it is in its issue; null until it is.", LOOKUP)
    @staticmethod
    async def grouping(report: Parent[models.Feedback], info: Info) -> issue_models.Grouping | None:
        return await info.context.load(get_groupings, report.id) if report.issue_id else None

    @resolved(
        "Earlier reports most like this one, best first, from any issue.",
        graphql_type=list[Annotated["Feedback", strawberry.lazy("schema.feedback.read")]],
    )
    @staticmethod
    async def similar(
        report: Parent[models.Feedback],
        info: Info,
        first: Annotated[int, argument(f"How many to take: {MAX_PAGE_SIZE} at most.")] = 5,
    ) -> Sequence[models.Feedback]:
        return await similar_feedback(info.context.ctx, report, first)


@strawberry.type(description="A page of reports.")
class FeedbackConnection(Connection[Feedback], Streamed):
    pass


async def selected_page(info: Info, filter: FeedbackFilter, sort: FeedbackSort, request: PageRequest) -> Page[Any]:
    """Read as much of a page as the field selects."""
    projection, with_total, with_position = page_plan(info)
    return await page_feedback(
        info.context.ctx,
        filter,
        sort,
        request,
        with_total=with_total,
        with_position=with_position,
        projection=projection,
    )


@strawberry.type
class FeedbackQueries:
    @resolved("One report, or null if there is none with this id.")
    async def feedback(
        self,
        info: Info,
        id: Annotated[strawberry.ID, argument("The report's id. An imported report also answers to its old one.")],
    ) -> models.Feedback | None:
        return await find_feedback(info.context.ctx, id, report_projection(info))

    @resolved("Reports, in keyset pages that never repeat or skip one.", graphql_type=FeedbackConnection)
    async def feedback_list(
        self,
        info: Info,
        filter: Filter = strawberry.UNSET,
        sort: Annotated[FeedbackSort, argument("The order of the list.")] = FeedbackSort.CREATED_AT_DESC,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> Page[Any]:
        return await selected_page(info, read_filter(filter), sort, read_page_request(first, after, last, before))
