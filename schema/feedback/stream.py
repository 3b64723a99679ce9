"""Subscriptions to report events, live or replayed from a cursor."""

from collections.abc import AsyncGenerator, Sequence
from typing import Annotated

import strawberry

from domain.feedback import events
from domain.feedback.events import EventKind
from resolvers.streams.events import follow
from schema.common.context import Info
from schema.common.declare import argument, field, subscription
from schema.common.filters import Filter, read_filter
from schema.feedback.read import Feedback

Resume = Annotated[
    str | None, argument("An event's `cursor` or a page's `streamCursor` to go on from. Without it, from now on.")
]


@strawberry.type(description="Something that happened to a report. A project's events come in the order of commit.")
class FeedbackEvent:
    cursor: str = field("As `after`, resumes the stream just past this event.")
    kind: EventKind = field("What happened.")
    feedback_id: strawberry.ID = field("The report's id, also once it has been deleted.")
    feedback: Feedback | None = field("The report as it is at delivery; null if it has been deleted.")


@strawberry.type
class StreamSubscriptions:
    @subscription("New reports, each once.", FeedbackEvent)
    def feedback_added(
        self, info: Info, filter: Filter = strawberry.UNSET, after: Resume = strawberry.UNSET
    ) -> AsyncGenerator[Sequence[events.FeedbackEvent]]:
        return follow(info.context.ctx, read_filter(filter), after or None, {EventKind.ADDED})

    @subscription("Events of every kind. A deletion is delivered whatever the filter.", FeedbackEvent)
    def feedback_changed(
        self, info: Info, filter: Filter = strawberry.UNSET, after: Resume = strawberry.UNSET
    ) -> AsyncGenerator[Sequence[events.FeedbackEvent]]:
        return follow(info.context.ctx, read_filter(filter), after or None, set(EventKind))
