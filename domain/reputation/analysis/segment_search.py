"""Searches for the group of scores that best explains a fall between two periods."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from domain.common.inputs import Choice
from domain.reputation.analysis.significance import SIGNIFICANCE, Distribution, Term, gap_p_value, p_value_bound
from domain.reputation.periods import DAY
from domain.reputation.scores import Score

# Significance tests are slow, so only the best-fitting candidates of each kind are tested.
_TESTED_PER_KIND = 5
# When the overall fall is significant, a group that accounts for most of it needs only this p-value.
_RELAXED_SIGNIFICANCE = 0.5


class CauseKind(Choice):
    """What the scores behind a fall have in common. If two kinds pick out the same scores, the earlier is chosen."""

    CLIENT = "client", "One client gave them."
    TAG = "tag", "They carry one tag."
    TIME = "time", "They were given on one day, or on a run of days."
    SEGMENT = "segment", "Their clients are all loyal, all occasional or all new."
    GENERAL = "general", "Nothing: scores fell across the board."


class SegmentedScore(NamedTuple):
    """A score, with its client's segment as it stood at the end of the score's period."""

    score: Score
    segment: str


NAMES: dict[CauseKind, Callable[[SegmentedScore], Iterable[str]]] = {
    CauseKind.CLIENT: lambda item: (item.score.client,),
    CauseKind.TAG: lambda item: item.score.tags,
    CauseKind.SEGMENT: lambda item: (item.segment,),
}
_KINDS_SEARCHED = len(NAMES) + 1


@dataclass(frozen=True, slots=True)
class Group:
    kind: CauseKind
    name: str = ""
    # For a time range: its UTC days, counted from 1970.
    days: range = range(0)

    def contains(self, item: SegmentedScore) -> bool:
        if self.kind is CauseKind.TIME:
            return item.score.timestamp // DAY in self.days
        return self.name in NAMES[self.kind](item)


class Part(NamedTuple):
    """A group's scores in one period, compared with the other scores of that period."""

    size: int
    others: int
    # The group's mean minus the others' mean, or zero if either is empty.
    gap: float

    @property
    def is_comparable(self) -> bool:
        return bool(self.size and self.others)

    @property
    def share(self) -> float:
        return self.size / (self.size + self.others)

    @property
    def weight(self) -> float:
        """Return the factor that turns a squared gap into the variance that it explains."""
        return self.share * self.others


class Sample:
    """The scores of one period."""

    def __init__(self, scores: Sequence[SegmentedScore]) -> None:
        self.scores = scores
        self.values = [item.score.value for item in scores]
        self._total = sum(self.values)
        self.mean = self._total / len(scores)

    @cached_property
    def distribution(self) -> Distribution:
        return Distribution(self.values)

    def part(self, size: int, total: float) -> Part:
        others = len(self.values) - size
        return Part(size, others, total / size - (self._total - total) / others if size and others else 0)

    def values_by(self, kind: CauseKind) -> dict[str, list[float]]:
        names, grouped = NAMES[kind], defaultdict(list)
        for item in self.scores:
            for name in names(item):
                grouped[name].append(item.score.value)
        return grouped

    def terms(self, part: Part, sign: int) -> list[Term]:
        return (
            [Term(self.distribution, part.size, sign), Term(self.distribution, part.others, -sign)]
            if part.is_comparable
            else []
        )


class Candidate(NamedTuple):
    # The variance explained. Ranking by this, rather than by share of the fall, favours the narrowest group.
    fit: float
    group: Group
    # The number of similar groups that were compared, for Bonferroni's correction.
    comparisons: int
    earlier: Part
    later: Part
    # Whether the group's share of the scores changed, rather than its mean.
    is_shift: bool

    @property
    def points(self) -> float:
        return self.later.share * self.later.gap - self.earlier.share * self.earlier.gap


def _candidates_by_name(kind: CauseKind, before: Sample, after: Sample) -> Iterator[Candidate]:
    earlier_values, later_values = before.values_by(kind), after.values_by(kind)
    names = earlier_values | later_values
    for name in names:
        was, now = earlier_values.get(name, ()), later_values.get(name, ())
        # A single score is not a pattern, and addresses that rate once would take most of the running time.
        if len(was) + len(now) == 1:
            continue
        earlier, later = before.part(len(was), sum(was)), after.part(len(now), sum(now))
        if later.is_comparable and later.gap < earlier.gap:
            fit = later.weight * (later.gap - earlier.gap) ** 2
            yield Candidate(fit, Group(kind, name), len(names), earlier, later, is_shift=False)
        if (growth := later.share - earlier.share) * earlier.gap < 0:
            fit = len(after.values) * abs(growth) * (1 - max(later.share, earlier.share)) * earlier.gap**2
            yield Candidate(fit, Group(kind, name), len(names), earlier, later, is_shift=True)


def _candidates_by_time(before: Sample, after: Sample) -> Iterator[Candidate]:
    """Yield each range of days in the later period that scored below the other days."""
    daily: dict[int, list[float]] = defaultdict(list)
    for item in after.scores:
        daily[item.score.timestamp // DAY].append(item.score.value)
    days = sorted(daily)
    sizes = [0, *accumulate(len(daily[day]) for day in days)]
    totals = [0, *accumulate(sum(daily[day]) for day in days)]
    absent = before.part(0, 0)
    for first in range(len(days)):
        for end in range(first + 1, len(days) + 1):
            later = after.part(sizes[end] - sizes[first], totals[end] - totals[first])
            if later.gap < 0:
                # Single days and ranges that reach the end are the likeliest causes, and are few, so they get a
                # milder Bonferroni correction. They share half of the significance level, and other ranges the rest.
                comparisons = 4 * len(days) if end in (first + 1, len(days)) else len(days) ** 2
                group = Group(CauseKind.TIME, days=range(days[first], days[end - 1] + 1))
                yield Candidate(later.weight * later.gap**2, group, comparisons, absent, later, is_shift=False)


def _candidate_p_value(candidate: Candidate, before: Sample, after: Sample) -> float:
    """Return an upper bound on the candidate's p-value, with Bonferroni's correction."""
    earlier, later = candidate.earlier, candidate.later
    if candidate.is_shift:
        membership = Distribution([1] * (earlier.size + later.size) + [0] * (earlier.others + later.others))
        p_value = max(
            gap_p_value(later.share - earlier.share, membership, len(after.values), len(before.values)),
            p_value_bound(earlier.gap, before.terms(earlier, 1)),
        )
    else:
        p_value = p_value_bound(later.gap - earlier.gap, after.terms(later, 1) + before.terms(earlier, -1))
    return p_value * candidate.comparisons * _KINDS_SEARCHED


def change_p_value(before: Sample, after: Sample) -> float:
    distribution = Distribution(before.values + after.values)
    return gap_p_value(after.mean - before.mean, distribution, len(after.values), len(before.values))


def best_group(earlier: Sequence[SegmentedScore], later: Sequence[SegmentedScore]) -> tuple[Group, float] | None:
    """Return the best-fitting significant group and its p-value."""
    before, after = Sample(earlier), Sample(later)
    searches = [*(_candidates_by_name(kind, before, after) for kind in NAMES), _candidates_by_time(before, after)]
    best = [one for found in searches for one in heapq.nlargest(_TESTED_PER_KIND, found, key=lambda one: one.fit)]
    preference, is_significant = list(CauseKind), change_p_value(before, after) <= SIGNIFICANCE
    for candidate in sorted(best, key=lambda one: (-round(one.fit, 3), preference.index(one.group.kind))):
        explains_most = is_significant and candidate.points < (after.mean - before.mean) / 2 < 0
        if (p_value := _candidate_p_value(candidate, before, after)) <= (
            _RELAXED_SIGNIFICANCE if explains_most else SIGNIFICANCE
        ):
            return candidate.group, p_value
    return None
