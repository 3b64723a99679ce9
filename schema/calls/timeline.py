"""A session's calls and reports together."""

from datetime import datetime
from typing import Annotated

import strawberry

from domain.calls import timeline as model
from domain.calls.intake import CallOutcome
from resolvers.calls.timeline import timeline_page
from schema.common.context import Info
from schema.common.declare import argument, field, resolved
from schema.common.enums import describe_enum
from schema.common.paging import After, Before, Connection, First, Last, read_page_request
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


@strawberry.type(description="A page of a session's timeline.")
class TimelineConnection(Connection[SessionEntry]):
    pass


@strawberry.type
class TimelineQueries:
    @resolved("A session's reports, and the calls that are still kept, in the order in which they happened.")
    async def session_timeline(
        self,
        info: Info,
        id: Annotated[str, argument("The session's id.")],
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> TimelineConnection:
        session_id, request = model.SessionId.parse({"id": id}).id, read_page_request(first, after, last, before)
        return TimelineConnection(page=await timeline_page(info.context.ctx, session_id, request))
