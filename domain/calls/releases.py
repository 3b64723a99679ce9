"""The order of releases, and the comparison of two."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cmp_to_key
from typing import NamedTuple

from pydantic import BaseModel, Field

from domain.calls.health import ToolHealth, Totals
from domain.calls.significance import fisher_p_value, holm, is_notably_higher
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
    """How a tool's error rate has changed, by Fisher's exact test at 5%, with Holm's correction over the tools."""

    WORSE = "worse", "It is clearly higher in `head`."
    BETTER = "better", "It is clearly lower in `head`."
    NO_CLEAR_CHANGE = (
        "no_clear_change",
        "The difference is small or could be chance, or a release has no calls of the tool.",
    )


class ReleasePair(ListInput):
    base: Text = Field(description="The release to compare with, usually the earlier one.")
    head: Text = Field(description="The release to judge.")


class ToolComparison(BaseModel):
    """One tool in two releases."""

    tool_name: str = Field(description="The tool.")
    base: ToolHealth | None = Field(description="Null if that release has neither calls nor reports of the tool.")
    head: ToolHealth | None = Field(description="The same, for the release that is judged.")
    verdict: Verdict = Field(description="Of the error rate in `head`, by Fisher's exact test with Holm's correction.")


def verdicts(base: Mapping[str, Totals], head: Mapping[str, Totals]) -> dict[str, Verdict]:
    """Return the verdict of each tool whose error rate has clearly changed."""
    p_values = {tool: _p_value(base[tool], head[tool]) for tool in base.keys() & head.keys()}
    return {
        tool: Verdict.WORSE if is_notably_higher(head[tool], base[tool]) else Verdict.BETTER for tool in holm(p_values)
    }


def _p_value(base: Totals, head: Totals) -> float:
    for higher, lower in ((head, base), (base, head)):
        if is_notably_higher(higher, lower):
            return 2 * fisher_p_value(higher, lower)
    return 1


def compare(base: Mapping[str, ToolHealth], head: Mapping[str, ToolHealth]) -> list[ToolComparison]:
    def totals(tools: Mapping[str, ToolHealth]) -> dict[str, Totals]:
        return {name: Totals(tool.calls, tool.errors) for name, tool in tools.items() if tool.calls}

    changed = verdicts(totals(base), totals(head))
    comparisons = [
        ToolComparison(
            tool_name=name, base=base.get(name), head=head.get(name), verdict=changed.get(name, Verdict.NO_CLEAR_CHANGE)
        )
        for name, _ in sorted({**base, **head}.items(), key=lambda item: item[1].rank)
    ]
    return sorted(comparisons, key=lambda each: list(Verdict).index(each.verdict))
