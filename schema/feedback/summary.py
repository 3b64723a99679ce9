"""The subscription to the counts of reports."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

import strawberry

from domain.feedback.summary import FeedbackSummary
from resolvers.feedback.summary import watch_summary
from schema.common.context import Info, SharedValue
from schema.common.declare import subscription
from schema.common.filters import Filter, read_filter


@strawberry.type
class SummarySubscriptions:
    @subscription("The summary now, then again whenever it changes, at most twice a second.", FeedbackSummary)
    async def feedback_summary(
        self, info: Info, filter: Filter = strawberry.UNSET
    ) -> AsyncGenerator[Sequence[SharedValue]]:
        async with aclosing(watch_summary(info.context.ctx, read_filter(filter))) as summaries:
            async for live in summaries:
                yield [SharedValue(live.summary, live.renderings)]
