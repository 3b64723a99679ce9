"""Queries and a subscription for report counts and trends."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import Parent

from domain.feedback import summary as model
from domain.feedback.models import Category, Severity, Status
from domain.feedback.summary import Granularity
from resolvers.feedback.summary import feedback_trend, summarize_feedback, watch_summary
from schema.common.context import Info, SharedValue
from schema.common.declare import TABLE_SCAN, argument, field, resolved, subscription
from schema.feedback.filters import Filter, read_filter


@strawberry.type(description="How many reports have one status.")
class StatusCount:
    status: Status = field("The status.")
    count: int = field("The number of reports.")


@strawberry.type(description="How many reports have one severity.")
class SeverityCount:
    severity: Severity = field("The severity.")
    count: int = field("The number of reports.")


@strawberry.type(description="How many reports are in one category.")
class CategoryCount:
    category: Category = field("The category.")
    count: int = field("The number of reports.")


@strawberry.type(description="Counts of reports. Every bucket is present, zeros too.")
class FeedbackSummary:
    total: int = field("All the reports that match.")
    unresolved_high: int = field("Those of high severity that are new or acknowledged.")
    oldest_unresolved: datetime | None = field("When the oldest new or acknowledged one was received.")

    @resolved("The total, by status.")
    @staticmethod
    def by_status(summary: Parent[model.FeedbackSummary]) -> list[StatusCount]:
        return [StatusCount(status=status, count=count) for status, count in summary.by_status.items()]

    @resolved("The total, by severity.")
    @staticmethod
    def by_severity(summary: Parent[model.FeedbackSummary]) -> list[SeverityCount]:
        return [SeverityCount(severity=severity, count=count) for severity, count in summary.by_severity.items()]

    @resolved("The total, by category.")
    @staticmethod
    def by_category(summary: Parent[model.FeedbackSummary]) -> list[CategoryCount]:
        return [CategoryCount(category=category, count=count) for category, count in summary.by_category.items()]


@strawberry.type(description="One bucket of a trend.")
class TrendPoint:
    start: datetime = field("When the bucket starts.")
    count: int = field("The reports received in it.")


@strawberry.type
class SummaryQueries:
    @resolved("Counts of the reports that match.", FeedbackSummary, TABLE_SCAN)
    async def feedback_summary(self, info: Info, filter: Filter = strawberry.UNSET) -> model.FeedbackSummary:
        return await summarize_feedback(info.context.ctx, read_filter(filter))

    @resolved(
        graphql_type=list[TrendPoint],
        description="Reports over time, empty buckets included; the last 30 days unless the filter sets `since`.",
        # Besides the scan, it may have thousands of points.
        metadata={"cost": 5000},
    )
    async def feedback_trend(
        self,
        info: Info,
        filter: Filter = strawberry.UNSET,
        granularity: Annotated[Granularity, argument("The width of each bucket.")] = Granularity.DAY,
    ) -> Sequence[model.TrendPoint]:
        return await feedback_trend(info.context.ctx, read_filter(filter), granularity)


@strawberry.type
class SummarySubscriptions:
    @subscription("The summary now, then again whenever it changes, at most twice a second.", FeedbackSummary)
    async def feedback_summary(
        self, info: Info, filter: Filter = strawberry.UNSET
    ) -> AsyncGenerator[Sequence[SharedValue]]:
        async with aclosing(watch_summary(info.context.ctx, read_filter(filter))) as summaries:
            async for live in summaries:
                yield [SharedValue(live.summary, live.renderings)]
