"""Parsing of submitted tool calls."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from uuid import uuid4

import msgspec
from pydantic import AfterValidator, BaseModel, Field, SkipValidation

from backchannel_client.definition import DEFINITION
from domain.calls.histogram import MAX_DURATION_MS
from domain.common.inputs import MAX_SHORT_TEXT, Choice, Input, Text, Time
from domain.common.times import parse_time

MAX_CALLS_PER_REQUEST = 1000

# Rollups are kept for good, so a broken clock must not be able to spread calls over any number of hours.
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
_MAX_CLOCK_SKEW = timedelta(days=1)


class CallOutcome(Choice):
    """How a call ended."""

    OK = "ok", "It gave a result."
    ERROR = "error", "It raised, or its result was marked as an error."
    CANCELLED = "cancelled", "The caller gave up within 10 seconds."
    TIMEOUT = "timeout", "The caller gave up after 10 seconds or more."
    MISTAKE = "mistake", "It failed because of the caller's arguments."


# These outcomes count as errors.
FAILED = (CallOutcome.ERROR, CallOutcome.TIMEOUT, CallOutcome.MISTAKE)
# An earlier cancellation is a change of mind. The clients draw the same line for their reports.
_TIMEOUT_MS = DEFINITION["failures"]["cancelled"]["after_seconds"] * 1000


def stored_outcome(outcome: CallOutcome, duration_ms: float) -> CallOutcome:
    return CallOutcome.TIMEOUT if duration_ms >= _TIMEOUT_MS and outcome is CallOutcome.CANCELLED else outcome


def _check_start(moment: datetime) -> datetime:
    if not _EARLIEST <= moment <= datetime.now(UTC) + _MAX_CLOCK_SKEW:
        raise ValueError(f"must lie between the year {_EARLIEST.year} and a day from now")
    return moment


class NewCall(Input):
    """One call of a tool. Its arguments and result are never stored."""

    id: Text = Field(default_factory=lambda: uuid4().hex, description="A repeat with this id is counted once.")
    tool_name: Text
    started_at: Annotated[Time, AfterValidator(_check_start)]
    duration_ms: float = Field(ge=0, le=MAX_DURATION_MS, allow_inf_nan=False)
    outcome: CallOutcome = CallOutcome.OK
    session_id: Text | None = Field(None, description="The same as in the session's reports.")
    client_type: Text | None = Field(None, description="The calling program.")
    release: Text | None = Field(None, description="The version of the server that was called.")
    user_id: Text | None = Field(None, description="The person who called. Only a keyed hash of it is stored.")
    environment: Text | None = Field(None, description="Where that server runs. By default, the key's environment.")
    trace_id: Text | None = Field(None, description="The same as a report's `context.trace_id`.")


# Printable ASCII that `Text` would leave as it is.
_PlainText = Annotated[str, msgspec.Meta(max_length=MAX_SHORT_TEXT, pattern=r"\A(?!null\Z)[!-~][ -~]*(?<! )\Z")]


class _PlainCall(msgspec.Struct, forbid_unknown_fields=True):
    """A `NewCall` that needs no leniency, as the clients send it. It is validated twice as fast."""

    id: _PlainText
    tool_name: _PlainText
    started_at: datetime | float
    duration_ms: Annotated[float, msgspec.Meta(ge=0, le=MAX_DURATION_MS)]
    outcome: CallOutcome
    session_id: _PlainText | None = None
    client_type: _PlainText | None = None
    release: _PlainText | None = None
    user_id: _PlainText | None = None
    environment: _PlainText | None = None
    trace_id: _PlainText | None = None


def read_call(given: object) -> dict[str, Any]:
    """Return the fields of a `NewCall`, or raise its error."""
    try:
        call = msgspec.convert(given, _PlainCall)
        call.started_at = _check_start(parse_time(call.started_at))
    except ValueError:
        return vars(NewCall.parse(given))
    return msgspec.structs.asdict(call)


class CallBatch(BaseModel):
    """The documented shape of a request. Each call is validated alone, so that a bad one spoils no other."""

    calls: list[SkipValidation[NewCall]] = Field(max_length=MAX_CALLS_PER_REQUEST)


class RefusedCall(BaseModel):
    index: int = Field(description="The call's place in the request, counted from 0.")
    error: str


class CallReceipt(BaseModel):
    """The accepted calls have been committed."""

    accepted: int = Field(description="Repeats are included, though they are not counted again.")
    refused: list[RefusedCall]
