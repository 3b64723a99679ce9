"""Calls over time, and by release or client."""

from datetime import datetime

from pydantic import BaseModel, Field

from domain.calls.health import CallFilter, CallStatistics
from domain.common.fields import LargeCount
from domain.common.inputs import Choice
from domain.feedback.summary import Buckets


class CallTrendQuery(Buckets, CallFilter):
    pass


class CallTrendPoint(CallStatistics):
    """The calls of one bucket of a trend."""

    start: datetime = Field(description="When the bucket starts.")


class CallDimension(Choice):
    """A field to count calls by."""

    RELEASE = "release", "The release."
    ENVIRONMENT = "environment", "The environment."
    CLIENT_TYPE = "client_type", "The client."


class CallBreakdownQuery(CallFilter):
    by: CallDimension = Field(description="The field to count the calls by.")


class CallBucket(CallStatistics):
    """The calls that have one value."""

    value: str | None = Field(description="Null for the calls that have none.")


class Release(BaseModel):
    """A version of the server that has calls or reports."""

    name: str = Field(description="As they give it.")
    first_seen: datetime = Field(
        description="The start of the UTC hour of its first call, or else of its first report."
    )
    calls: LargeCount = Field(description="Its calls that match.")
    errors: LargeCount = Field(description="Those that failed.")
    estimated: bool = Field(description="Whether sampled spans went into these two counts.")
    reports: int = Field(description="Its reports that match.")
