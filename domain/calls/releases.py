"""The order of releases, and the comparison of two."""

from collections.abc import Container, Iterable, Mapping
from datetime import datetime
from functools import cmp_to_key
from typing import NamedTuple

from pydantic import BaseModel, Field

from domain.calls.health import Measured, ToolHealth, Totals
from domain.calls.significance import as_evidence, fisher_p_value, holm, is_much_slower, is_notably_higher
from domain.common.inputs import Choice, ListInput, Text
from domain.issues.releases import is_older


class SeenRelease(NamedTuple):
    # The fields are in the order that decides which of two unnumbered releases came first.
    first_hour: datetime
    first_received: datetime
    name: str


def newest_first(releases: Iterable[SeenRelease]) -> list[SeenRelease]:
    """Sort by version where two names can be compared, and otherwise by first call."""

    def compare(one: SeenRelease, other: SeenRelease) -> int:
        return is_older(one.name, other.name) - is_older(other.name, one.name) or (one < other) - (other < one)

    return sorted(releases, key=cmp_to_key(compare))


class Verdict(Choice):
    """How a tool has changed from `base` to `head`."""

    WORSE = "worse", "It fails more, is much slower, or was dropped while agents still call it."
    BETTER = "better", "It fails less, and is not much slower."
    NO_CLEAR_CHANGE = "no_clear_change", "The difference is small or could be chance, or there is nothing to compare."


class ToolChange(Choice):
    """A clear difference between two releases of a tool."""

    MORE_ERRORS = "more_errors", "Its error rate is higher, by Fisher's exact test with Holm's correction."
    FEWER_ERRORS = "fewer_errors", "Its error rate is lower, by the same test."
    SLOWER = "slower", "Its median or 95th percentile has more than doubled, and grown by over 50 ms."
    DROPPED = "dropped", "Agents called it in `head`, and were told that there is no such tool."


class ReleasePair(ListInput):
    base: Text = Field(description="The release to compare with, usually the earlier one.")
    head: Text = Field(description="The release to judge.")
    environment: Text | None = Field(None, description="By default, where both have the most calls.")


class ToolComparison(BaseModel):
    """One tool in two releases."""

    tool_name: str = Field(description="The tool.")
    environment: str | None = Field(description="Whose calls were compared. Null for those that name none.")
    base: ToolHealth | None = Field(description="Null if that release has neither calls nor reports of the tool.")
    head: ToolHealth | None = Field(description="The same, for the release that is judged.")
    comparable: bool = Field(description="Whether both releases have calls of it. If not, it is only ever `dropped`.")
    verdict: Verdict = Field(description="What its changes amount to.")
    changes: list[ToolChange] = Field(description="The reasons for the verdict.")


def error_changes(base: Mapping[str, Totals], head: Mapping[str, Totals]) -> dict[str, ToolChange]:
    """Return each tool whose error rate has clearly changed."""
    p_values = {tool: _p_value(as_evidence(base[tool]), as_evidence(head[tool])) for tool in base.keys() & head.keys()}
    return {
        tool: ToolChange.MORE_ERRORS if is_notably_higher(head[tool], base[tool]) else ToolChange.FEWER_ERRORS
        for tool in holm(p_values)
    }


def _p_value(base: Totals, head: Totals) -> float:
    for higher, lower in ((head, base), (base, head)):
        if is_notably_higher(higher, lower):
            return 2 * fisher_p_value(higher, lower)
    return 1


def other_changes(base: Totals, head: Totals, *, is_missed: bool, tests: int) -> list[ToolChange]:
    """Return the changes apart from the error rate's. A tool `is_missed` if `head` told an agent that it has none."""
    if is_missed and not head.calls and base.calls > base.errors:
        return [ToolChange.DROPPED]
    return [ToolChange.SLOWER] if is_much_slower(base, head, tests) else []


def busiest_environment(base: Mapping[str, int], head: Mapping[str, int]) -> str | None:
    """Given two releases' calls by environment, return the one that allows the best comparison."""

    def evidence(name: str) -> tuple[int, int, str]:
        return min(base.get(name, 0), head.get(name, 0)), head.get(name, 0), name

    return max(base.keys() | head.keys(), key=evidence, default=None)


def compare(base: Measured, head: Measured, missed: Container[str], environment: str | None) -> list[ToolComparison]:
    shared, rates = base.totals.keys() & head.totals.keys(), error_changes(base.totals, head.totals)
    comparisons = []
    for name, _ in sorted((base.health | head.health).items(), key=lambda item: item[1].rank):
        before, after = base.totals.get(name, Totals()), head.totals.get(name, Totals())
        changes = [rates[name]] if name in rates else []
        changes += other_changes(before, after, is_missed=name in missed, tests=max(len(shared), 1))
        comparisons.append(
            ToolComparison(
                tool_name=name,
                environment=environment,
                base=base.health.get(name),
                head=head.health.get(name),
                comparable=name in shared,
                verdict=verdict_of(changes),
                changes=changes,
            )
        )
    return sorted(comparisons, key=lambda each: list(Verdict).index(each.verdict))


def verdict_of(changes: list[ToolChange]) -> Verdict:
    if not changes:
        return Verdict.NO_CLEAR_CHANGE
    return Verdict.BETTER if changes == [ToolChange.FEWER_ERRORS] else Verdict.WORSE
