"""A session's calls and reports, in the order in which they happened."""

from datetime import datetime
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field

from domain.calls.intake import CallOutcome
from domain.common.cursors import decode_cursor, decode_time, encode_cursor
from domain.common.fields import Marker
from domain.common.inputs import Text
from domain.common.paging import PageRequest
from domain.common.times import to_microseconds
from domain.feedback.models import Feedback

_CURSOR_PURPOSE = "timeline"


class Call(BaseModel, from_attributes=True):
    """One call of a tool. Its arguments and result are never stored."""

    id: Annotated[str, Marker.ID] = Field(description="The id that its sender gave it.")
    tool_name: str = Field(description="The tool.")
    started_at: datetime = Field(description="When it started, by its sender's clock.")
    duration_ms: float = Field(description="How long it took.")
    outcome: CallOutcome = Field(description="How it ended.")
    session_id: str | None = Field(description="Its session.")
    client_type: str = Field(description="The calling program, or `unknown`.")
    release: str | None = Field(description="The version of the server that was called.")
    environment: str | None = Field(description="Where that server ran.")
    trace_id: str | None = Field(description="Its trace.")


class TimelineKey(NamedTuple):
    at: datetime
    # At the same instant, a call comes before the report that it caused.
    is_report: bool
    tiebreaker: int

    def cursor(self, project_id: int) -> str:
        return encode_cursor(
            _CURSOR_PURPOSE, project_id, to_microseconds(self.at), int(self.is_report), self.tiebreaker
        )

    @classmethod
    def from_cursor(cls, project_id: int, cursor: str, field: str) -> Self:
        at, is_report, tiebreaker = decode_cursor(cursor, _CURSOR_PURPOSE, project_id, count=3, field=field)
        return cls(decode_time(at, field), bool(is_report), tiebreaker)


class TimelineEntry(BaseModel):
    """Either a call or a report."""

    at: datetime = Field(description="When the call started, or the report's `observed_at`, or else its `created_at`.")
    call: Call | None = Field(None, description="Null for a report.")
    feedback: Feedback | None = Field(None, description="Null for a call.")
    cursor: str = Field(description="Its place in the timeline, for `after` or `before`.")


class TimelineQuery(PageRequest):
    # Over REST this is a query parameter, because an id may be any text, such as `..` or `a/b`.
    id: Text = Field(description="The session's id.")
