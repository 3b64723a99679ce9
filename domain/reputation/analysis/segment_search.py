"""The search for the group of scores that best explains a fall between two periods."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from domain.common.inputs import Choice
from domain.reputation.analysis.significance import SIGNIFICANCE, Draw, Pool, chance_of, chance_of_gap
from domain.reputation.periods import DAY
from domain.reputation.scores import Score

# Testing is slow beside ranking, and a group that fits far worse than the best of its kind is not the cause.
_TESTED_PER_KIND = 5
# Once a fall is known to be real, a group that holds most of it need only be likelier a cause than not.
_EVEN_CHANCE = 0.5


class CauseKind(Choice):
    """In order of preference, for when two kinds pick out the same scores."""

    CLIENT = "client"
    TAG = "tag"
    TIME = "time"
    SEGMENT = "segment"
    GENERAL = "general"


class Marked(NamedTuple):
    """A score, with its client's segment as it stood at the end of the score's period."""

    score: Score
    segment: str


NAMES: dict[CauseKind, Callable[[Marked], Iterable[str]]] = {
    CauseKind.CLIENT: lambda marked: (marked.score.client,),
    CauseKind.TAG: lambda marked: marked.score.tags,
    CauseKind.SEGMENT: lambda marked: (marked.segment,),
}
_KINDS_SEARCHED = len(NAMES) + 1


@dataclass(frozen=True, slots=True)
class Group:
    kind: CauseKind
    name: str = ""
    # For a stretch of time: its UTC days, counted from 1970.
    days: range = range(0)

    def holds(self, marked: Marked) -> bool:
        if self.kind is CauseKind.TIME:
            return marked.score.timestamp // DAY in self.days
        return self.name in NAMES[self.kind](marked)


class Part(NamedTuple):
    """A group's scores in one period, beside the others of that period."""

    size: int
    others: int
    # The group's mean less the others'; zero when either is empty.
    gap: float

    @property
    def is_comparable(self) -> bool:
        return bool(self.size and self.others)

    @property
    def share(self) -> float:
        return self.size / (self.size + self.others)

    @property
    def weight(self) -> float:
        """Times a squared gap, this is the variance that the gap accounts for."""
        return self.share * self.others


class Sample:
    """The scores of one period."""

    def __init__(self, scores: Sequence[Marked]) -> None:
        self.scores = scores
        self.values = [marked.score.value for marked in scores]
        self._total = sum(self.values)
        self.mean = self._total / len(scores)

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.values)

    def part(self, size: int, total: float) -> Part:
        others = len(self.values) - size
        return Part(size, others, total / size - (self._total - total) / others if size and others else 0)

    def values_by(self, kind: CauseKind) -> dict[str, list[float]]:
        names, grouped = NAMES[kind], defaultdict(list)
        for marked in self.scores:
            for name in names(marked):
                grouped[name].append(marked.score.value)
        return grouped

    def draws(self, part: Part, sign: int) -> list[Draw]:
        return [Draw(self.pool, part.size, sign), Draw(self.pool, part.others, -sign)] if part.is_comparable else []


class Suspect(NamedTuple):
    # The variance that it accounts for. Unlike its part of the fall, this favours the narrowest group that fits.
    fit: float
    group: Group
    # How many groups like it chance had to choose from.
    rivals: int
    earlier: Part
    later: Part
    # Whether its share of the scores changed, and not their level.
    is_shift: bool

    @property
    def points(self) -> float:
        return self.later.share * self.later.gap - self.earlier.share * self.earlier.gap


def _suspects_by_name(kind: CauseKind, before: Sample, after: Sample) -> Iterator[Suspect]:
    earlier_values, later_values = before.values_by(kind), after.values_by(kind)
    names = earlier_values | later_values
    for name in names:
        was, now = earlier_values.get(name, ()), later_values.get(name, ())
        # One score is no pattern, and a crowd of addresses that rate once would take most of the time.
        if len(was) + len(now) == 1:
            continue
        earlier, later = before.part(len(was), sum(was)), after.part(len(now), sum(now))
        if later.is_comparable and later.gap < earlier.gap:
            fit = later.weight * (later.gap - earlier.gap) ** 2
            yield Suspect(fit, Group(kind, name), len(names), earlier, later, is_shift=False)
        if (growth := later.share - earlier.share) * earlier.gap < 0:
            fit = len(after.values) * abs(growth) * (1 - max(later.share, earlier.share)) * earlier.gap**2
            yield Suspect(fit, Group(kind, name), len(names), earlier, later, is_shift=True)


def _suspects_by_time(before: Sample, after: Sample) -> Iterator[Suspect]:
    """Every run of days in the later period."""
    daily: dict[int, list[float]] = defaultdict(list)
    for marked in after.scores:
        daily[marked.score.timestamp // DAY].append(marked.score.value)
    days = sorted(daily)
    sizes = [0, *accumulate(len(daily[day]) for day in days)]
    totals = [0, *accumulate(sum(daily[day]) for day in days)]
    absent = before.part(0, 0)
    for first in range(len(days)):
        for end in range(first + 1, len(days) + 1):
            later = after.part(sizes[end] - sizes[first], totals[end] - totals[first])
            if later.gap < 0:
                # Half of the allowance for chance goes to single days and lasting falls, and half to all other runs.
                rivals = 4 * len(days) if end in (first + 1, len(days)) else len(days) ** 2
                group = Group(CauseKind.TIME, days=range(days[first], days[end - 1] + 1))
                yield Suspect(later.weight * later.gap**2, group, rivals, absent, later, is_shift=False)


def _chance_of(suspect: Suspect, before: Sample, after: Sample) -> float:
    """Bounds the chance that noise makes any group stand out as this one does (Bonferroni's correction)."""
    earlier, later = suspect.earlier, suspect.later
    if suspect.is_shift:
        membership = Pool([1] * (earlier.size + later.size) + [0] * (earlier.others + later.others))
        chance = max(
            chance_of_gap(later.share - earlier.share, membership, len(after.values), len(before.values)),
            chance_of(earlier.gap, before.draws(earlier, 1)),
        )
    else:
        chance = chance_of(later.gap - earlier.gap, after.draws(later, 1) + before.draws(earlier, -1))
    return chance * suspect.rivals * _KINDS_SEARCHED


def chance_of_change(before: Sample, after: Sample) -> float:
    pool = Pool(before.values + after.values)
    return chance_of_gap(after.mean - before.mean, pool, len(after.values), len(before.values))


def likeliest_group(earlier: Sequence[Marked], later: Sequence[Marked]) -> tuple[Group, float] | None:
    """The best-fitting group that chance does not explain, with the bound on that chance."""
    before, after = Sample(earlier), Sample(later)
    searches = [*(_suspects_by_name(kind, before, after) for kind in NAMES), _suspects_by_time(before, after)]
    best = [one for found in searches for one in heapq.nlargest(_TESTED_PER_KIND, found, key=lambda one: one.fit)]
    preference, is_real = list(CauseKind), chance_of_change(before, after) <= SIGNIFICANCE
    for suspect in sorted(best, key=lambda one: (-round(one.fit, 3), preference.index(one.group.kind))):
        holds_most = is_real and suspect.points < (after.mean - before.mean) / 2 < 0
        if (chance := _chance_of(suspect, before, after)) <= (_EVEN_CHANCE if holds_most else SIGNIFICANCE):
            return suspect.group, chance
    return None
