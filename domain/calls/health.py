"""The health of a tool: its calls, errors and latency, beside the reports that name it."""

import re
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from domain.calls.histogram import percentile
from domain.calls.labels import OVERFLOW
from domain.common.fields import LargeCount
from domain.common.inputs import ListInput, Text, Time
from domain.common.tool_names import PREFIX_OF_NAME
from domain.feedback.summary import Granularity

DEFAULT_SPAN = timedelta(days=7)

# Clients put their name for the server before a tool's, as in `mcp__shop__get_quote` or `shop.get_quote`.
_PREFIX_END = re.compile(r"__|[.:/]")


class CallFilter(ListInput):
    """Fields are ANDed. Times are widened to whole UTC hours."""

    since: Time | None = Field(None, description="Started at or after this time. By default, 7 days ago.")
    before: Time | None = Field(None, description="Started before this time.")
    tool_name: Text | None = Field(None, description="This tool.")
    release: Text | None = Field(None, description="This release.")
    environment: Text | None = Field(None, description="This environment.")
    client_type: Text | None = Field(None, description="This client.")

    def first_hour(self) -> datetime:
        return Granularity.HOUR.start_of(self.since or datetime.now(UTC) - DEFAULT_SPAN)

    def within(self, environment: str | None) -> Self:
        """Narrow it to an environment. This may be `UNNAMED`, which parsing would take for no filter."""
        return self.model_copy(update={"environment": environment})

    def report_criteria(self) -> dict[str, object]:
        """Return the criteria for the reports that belong beside these calls, in the same whole hours."""
        criteria = {name: getattr(self, name) for name in CallFilter.model_fields}
        first_hour = criteria["since"] = self.first_hour()
        if self.before:
            with suppress(OverflowError):
                criteria["before"] = self.before + (first_hour - self.before) % timedelta(hours=1)
        return criteria


class Totals(NamedTuple):
    """Sums of the rollups' columns of the same names."""

    calls: int = 0
    errors: int = 0
    timeouts: int = 0
    mistakes: int = 0
    # The variances that sampling gives these two counts: the sum of `weight * (weight - 1)`, or 0 if they are exact.
    calls_variance: int = 0
    errors_variance: int = 0
    # See `domain.calls.histogram`.
    durations: str = "0"


COUNTS = Totals._fields[:-1]


class CallStatistics(BaseModel):
    """The number, outcomes and durations of some calls."""

    calls: LargeCount = Field(description="How many calls there were.")
    errors: LargeCount = Field(description="The calls that failed. One that was cancelled early is no error.")
    timeouts: LargeCount = Field(description="The errors in which the caller gave up after 10 seconds or more.")
    mistakes: LargeCount = Field(description="The errors that the caller's arguments caused.")
    estimated: bool = Field(description="Whether sampled spans went into these figures. If not, the counts are exact.")
    error_rate: float | None = Field(description="From 0 to 1. This and the percentiles are null without calls.")
    p50_ms: float | None = Field(description="The median duration, within 10%; null without calls.")
    p95_ms: float | None = Field(description="The 95th percentile of the duration, within 10%; null without calls.")

    @classmethod
    def of(cls, totals: Totals, **others: object) -> Self:
        return cls(
            calls=totals.calls,
            errors=totals.errors,
            timeouts=totals.timeouts,
            mistakes=totals.mistakes,
            estimated=totals.calls_variance > 0,
            error_rate=totals.errors / totals.calls if totals.calls else None,
            p50_ms=percentile(totals.durations, 50),
            p95_ms=percentile(totals.durations, 95),
            **others,
        )


class ToolHealth(CallStatistics):
    """A tool's calls, beside the reports that name it."""

    tool_name: str = Field(description=f"`{OVERFLOW}` stands for the tools past the project's limit.")
    reports: int = Field(description="The reports that name the tool, with or without a client's prefix.")

    @property
    def rank(self) -> tuple[int, int, int, str]:
        """The sort key that puts most errors first."""
        return -self.errors, -self.reports, -self.calls, self.tool_name


class Measured(NamedTuple):
    """The tools that match a filter, by name. Only those with calls have totals."""

    totals: dict[str, Totals]
    # Most errors first.
    health: dict[str, ToolHealth]


def called_name(reported: str, called: Container[str]) -> str:
    """Return the tool that a report means: the longest called name that is left once a prefix is removed."""
    endings = (reported[end.end() :] for end in _PREFIX_END.finditer(reported))
    return next((name for name in (reported, *endings) if name in called), PREFIX_OF_NAME.sub("", reported))
