"""The summary of a week."""

from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, Field

from domain.calls.health import CallStatistics, Totals
from domain.calls.releases import ToolChange, error_changes, other_changes
from domain.common.inputs import Time
from domain.feedback.summary import Granularity
from domain.issues.models import Issue, IssueFilter

# How many entries each list has at most.
TOP = 5


class Week(NamedTuple):
    """A UTC week, from Monday."""

    start: datetime

    @classmethod
    def around(cls, moment: datetime) -> Self:
        return cls(Granularity.WEEK.start_of(moment))

    @classmethod
    def starting(cls, monday: date) -> Self:
        return cls(datetime.combine(monday, time(), UTC))

    @classmethod
    def last_whole(cls) -> "Week":
        return cls.around(datetime.now(UTC)).previous

    @property
    def end(self) -> datetime:
        return self.start + timedelta(weeks=1)

    @property
    def previous(self) -> "Week":
        return Week(self.start - timedelta(weeks=1))


class Environments(NamedTuple):
    """The environments whose reports and calls a summary is about."""

    only: str | None
    excluded: list[str]

    @classmethod
    def split_from(cls, filter: IssueFilter) -> tuple[Self, IssueFilter]:
        """Return these, and the rest of the filter. Leaving out staging keeps an issue that is in production too."""
        whole = [each for each in filter.not_ or () if each.narrowed_by == {"environment"}]
        others = [each.criteria for each in filter.not_ or () if each not in whole]
        rest = IssueFilter.parse(filter.criteria | {"not": others})
        return cls(filter.environment, [each.environment for each in whole if each.environment]), rest

    @property
    def are_all(self) -> bool:
        return not (self.only or self.excluded)


def _check_year(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9999:
        raise ValueError("must be between the years 1970 and 9998")
    return moment


class WeekQuery(IssueFilter):
    week: Annotated[Time, AfterValidator(_check_year)] | None = Field(
        None, description="Any day of the week. By default, the last one that has ended."
    )


class CountedIssues(BaseModel):
    """The issues to which one thing happened in a week."""

    count: int = Field(description="How many there are.")
    issues: list[Issue] = Field(description=f"The {TOP} with the most sessions, as they are now.")


class RankedIssue(BaseModel):
    """An issue, with how widely it was reported in a week."""

    issue: Issue = Field(description="The issue, as it is now.")
    sessions: int = Field(description="How many sessions reported it in that week.")


class WorseTool(BaseModel):
    """A tool that did clearly worse than in the week before, by the tests that compare releases."""

    tool_name: str = Field(description="The tool.")
    changes: list[ToolChange] = Field(description="How it got worse.")
    base: CallStatistics = Field(description="Its calls in the week before.")
    head: CallStatistics = Field(description="Its calls in the week itself.")


class WeeklySummary(BaseModel):
    """What happened in one UTC week. Mistakes are not counted among the issues."""

    week: date = Field(description="Its Monday.")
    new: CountedIssues = Field(description="The issues that were first reported in it.")
    regressed: CountedIssues = Field(description="Those that a report reopened in it.")
    resolved: CountedIssues = Field(description="Those that were resolved in it, and still were at its end.")
    worse_tools: list[WorseTool] = Field(description=f"The {TOP} with the most errors.")
    mistakes: list[RankedIssue] = Field(description=f"The {TOP} mistakes that the most sessions made.")
    wishes: list[RankedIssue] = Field(description=f"The {TOP} wishes that the most sessions had.")

    @property
    def is_empty(self) -> bool:
        counts = self.new.count, self.regressed.count, self.resolved.count
        return not any((*counts, self.worse_tools, self.mistakes, self.wishes))


def add_up(parts: Iterable[Totals]) -> Totals:
    """A packed histogram adds up as a number does."""
    *counts, durations = (sum(map(int, column)) for column in zip(*parts, strict=True))
    return Totals._make([*counts, str(durations)])


def worse_tools(base: Mapping[str, Totals], head: Mapping[str, Totals]) -> list[WorseTool]:
    shared, rates, worse = base.keys() & head.keys(), error_changes(base, head), []
    for name in sorted(shared, key=lambda name: (-head[name].errors, name)):
        changes = [ToolChange.MORE_ERRORS] if rates.get(name) is ToolChange.MORE_ERRORS else []
        if changes := changes + other_changes(base[name], head[name], is_missed=False, tests=len(shared)):
            before, after = CallStatistics.of(base[name]), CallStatistics.of(head[name])
            worse.append(WorseTool(tool_name=name, changes=changes, base=before, head=after))
    return worse[:TOP]
