"""A session's calls and reports, in the order in which they happened."""

from datetime import datetime
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from domain.calls.intake import CallOutcome
from domain.common.cursors import decode_cursor, decode_time, encode_cursor
from domain.common.inputs import Input, Text
from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, PageSize
from domain.common.times import to_microseconds
from domain.feedback.models import Feedback

_CURSOR_PURPOSE = "timeline"


class Call(BaseModel, from_attributes=True):
    id: str
    tool_name: str
    started_at: datetime
    duration_ms: float
    outcome: CallOutcome
    session_id: str | None
    client_type: str
    release: str | None
    trace_id: str | None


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
    call: Call | None = None
    feedback: Feedback | None = None
    cursor: str


class SessionId(Input):
    # Over REST this is a query parameter, because an id may be any text, such as `..` or `a/b`.
    id: Text = Field(description="The session's id.")


class TimelineQuery(SessionId):
    first: PageSize = Field(DEFAULT_PAGE_SIZE, description=f"How many entries to take: {MAX_PAGE_SIZE} at most.")
    after: Text | None = Field(None, description="Start after the entry with this cursor.")


class Timeline(BaseModel):
    """Oldest first."""

    items: list[TimelineEntry]
    has_more: bool = Field(description="If true, pass the last entry's `cursor` as `after` for the next page.")
