"""A session's calls and reports together."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Annotated

import strawberry

from domain.calls import timeline as model
from domain.calls.intake import CallOutcome
from domain.common.paging import Page
from resolvers.calls.timeline import session_timeline
from schema.common.context import Info
from schema.common.declare import argument, field, omit_unset, resolved
from schema.common.enums import describe_enum
from schema.common.paging import After, First, PageInfo
from schema.feedback.read import Feedback

describe_enum(
    CallOutcome,
    "How a call ended.",
    OK="It gave a result.",
    ERROR="It raised, or its result was marked as an error.",
    CANCELLED="The caller gave up first.",
)


@strawberry.type(description="One call of a tool. Its arguments and result are never stored.")
class Call:
    id: strawberry.ID = field("The id that its sender gave it.")
    tool_name: str = field("The tool.")
    started_at: datetime = field("When it started, by its sender's clock.")
    duration_ms: float = field("How long it took.")
    outcome: CallOutcome = field("How it ended.")
    session_id: str | None = field("Its session.")
    client_type: str = field("The calling program, or `unknown`.")
    release: str | None = field("The version of the server that was called.")
    trace_id: str | None = field("Its trace.")


@strawberry.type(description="Either a call or a report.")
class SessionEntry:
    at: datetime = field("When the call started, or the report's `observedAt`, or else its `createdAt`.")
    call: Call | None = field("Null for a report.")
    feedback: Feedback | None = field("Null for a call.")


@strawberry.type(description="An entry, and its place in a timeline.")
class TimelineEdge:
    cursor: str = field("For `after`.")
    node: model.TimelineEntry = strawberry.field(graphql_type=SessionEntry, description="The entry.")


@strawberry.type(description="A page of a session's timeline.")
class TimelineConnection:
    nodes: Sequence[model.TimelineEntry] = strawberry.field(
        graphql_type=list[SessionEntry], description="The page's entries."
    )
    page_info: PageInfo = field("Where the page lies.")

    @resolved("The page's entries, each with its cursor.")
    def edges(self) -> list[TimelineEdge]:
        return [TimelineEdge(cursor=entry.cursor, node=entry) for entry in self.nodes]


@strawberry.type
class TimelineQueries:
    @resolved("A session's reports, and the calls that are still kept, in the order in which they happened.")
    async def session_timeline(
        self,
        info: Info,
        id: Annotated[str, argument("The session's id.")],
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
    ) -> TimelineConnection:
        query = model.TimelineQuery.parse(omit_unset(id=id, first=first, after=after))
        timeline = await session_timeline(info.context.ctx, query)
        page = Page(timeline.items, attrgetter("cursor"), timeline.has_more, query.after is not None)
        return TimelineConnection(nodes=timeline.items, page_info=PageInfo(page=page))
