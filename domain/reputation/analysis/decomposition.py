"""Splits a change in the mean score into parts that add up to it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from domain.reputation.analysis.clients import Segment
from domain.reputation.analysis.segment_search import (
    CauseKind,
    Group,
    Sample,
    SegmentedScore,
    best_group,
    change_p_value,
)
from domain.reputation.analysis.significance import SIGNIFICANCE
from domain.reputation.scores import Score, mean

_MAX_GROUPS = 4


@dataclass(frozen=True, slots=True)
class Component:
    """A group's scores in both periods, and the points by which they moved the mean."""

    group: Group
    earlier: list[Score]
    later: list[Score]
    # Its share of the later period's scores.
    share: float
    points: float
    p_value: float


@dataclass(frozen=True, slots=True)
class Decomposition:
    # Greatest fall first.
    components: list[Component]
    # The scores that belong to no group.
    rest_earlier: list[Score]
    rest_later: list[Score]


def with_segments(scores: Sequence[Score], first_rated: Mapping[str, int], period_end: int) -> list[SegmentedScore]:
    segments = {
        client: Segment.of(count, first_rated.get(client, period_end), period_end)
        for client, count in Counter(score.client for score in scores).items()
    }
    return [SegmentedScore(score, segments[score.client]) for score in scores]


def _split(scores: Iterable[SegmentedScore], group: Group) -> tuple[list[Score], list[SegmentedScore]]:
    inside, outside = [], []
    for item in scores:
        if group.contains(item):
            inside.append(item.score)
        else:
            outside.append(item)
    return inside, outside


def _remainder_group(earlier: Sequence[Score], later: Sequence[Score]) -> Group:
    """Return a client or tag that all the later scores have and most earlier ones lack, or else the general group."""
    sample = later[0]
    for group in [Group(CauseKind.CLIENT, sample.client), *(Group(CauseKind.TAG, tag) for tag in sample.tags)]:
        is_everywhere = all(group.contains(SegmentedScore(score, "")) for score in later)
        if is_everywhere and 2 * sum(group.contains(SegmentedScore(score, "")) for score in earlier) < len(earlier):
            return group
    return Group(CauseKind.GENERAL)


def decompose(earlier: Sequence[SegmentedScore], later: Sequence[SegmentedScore]) -> Decomposition:
    """Remove significant groups one at a time, then measure each against the remaining scores.

    A period's mean is the mean of the remainder, plus each group's share of the scores times its distance from the
    remainder. The groups' points and the change in the remainder therefore add up to the whole change.
    """
    earlier_count, later_count = len(earlier), len(later)
    taken: list[tuple[Group, float, list[Score], list[Score]]] = []
    while len(taken) < _MAX_GROUPS and (found := best_group(earlier, later)):
        was, earlier_left = _split(earlier, found[0])
        now, later_left = _split(later, found[0])
        if not (earlier_left and later_left):
            break
        earlier, later = earlier_left, later_left
        taken.append((*found, was, now))

    rest_earlier, rest_later = [item.score for item in earlier], [item.score for item in later]
    mean_before, mean_after = mean(rest_earlier), mean(rest_later)
    components = []
    for group, p_value, was, now in taken:
        effect_before = sum(score.value - mean_before for score in was) / earlier_count
        effect_after = sum(score.value - mean_after for score in now) / later_count
        components.append(Component(group, was, now, len(now) / later_count, effect_after - effect_before, p_value))

    if (p_value := change_p_value(Sample(earlier), Sample(later))) <= SIGNIFICANCE:
        whole, share = _remainder_group(rest_earlier, rest_later), len(rest_later) / later_count
        components.append(Component(whole, rest_earlier, rest_later, share, mean_after - mean_before, p_value))
    falls = sorted((component for component in components if component.points < 0), key=lambda one: one.points)
    return Decomposition(falls, rest_earlier, rest_later)
