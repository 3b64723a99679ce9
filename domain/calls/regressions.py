"""Decide which tools a new release has made clearly worse."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from pydantic import BaseModel

from domain.calls.health import Totals
from domain.calls.releases import ToolChange, other_changes
from domain.calls.significance import is_worse_at_any_time

# A release is watched for this long after its first call.
NEW_FOR = timedelta(days=7)
# The earlier releases' calls are counted from this long before that first call.
BASELINE = timedelta(days=30)
MAX_BASES = 3
# A base with fewer calls of the tool than this is passed over, if an earlier release has more.
_ENOUGH_CALLS = 100


class ReleaseErrors(BaseModel):
    release: str
    calls: int
    errors: int


class ToolRegression(BaseModel):
    tool_name: str
    base: ReleaseErrors
    head: ReleaseErrors
    # An alert that was queued without this field is about errors.
    changes: list[ToolChange] = [ToolChange.MORE_ERRORS]


def find_regressions(
    head: str, bases: Sequence[str], totals: Mapping[str, Mapping[str, Totals]], missed: Collection[str]
) -> list[ToolRegression]:
    """Compare each tool with the nearest of `bases` that has enough of its calls. `totals` is by release, then tool."""

    def counts(release: str, tool: str) -> Totals:
        return totals[release].get(tool, Totals())

    def shown(release: str, tool: str) -> ReleaseErrors:
        return ReleaseErrors(release=release, calls=counts(release, tool).calls, errors=counts(release, tool).errors)

    # The tests of errors and of durations share the chance of a false alarm.
    found, tests = [], 2 * max(len(totals[head]), 1)
    for tool in sorted({*totals[head], *missed}):
        base = max(bases, key=lambda release: min(counts(release, tool).calls, _ENOUGH_CALLS))
        before, after = counts(base, tool), counts(head, tool)
        changes = [ToolChange.MORE_ERRORS] if is_worse_at_any_time(before, after, tests) else []
        if changes := changes + other_changes(before, after, is_missed=tool in missed, tests=tests):
            found.append(
                ToolRegression(tool_name=tool, base=shown(base, tool), head=shown(head, tool), changes=changes)
            )
    return found
