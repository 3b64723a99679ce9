"""Splits a change in the mean score into parts that add up to it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from domain.reputation.analysis.clients import Segment
from domain.reputation.analysis.segment_search import (
    CauseKind,
    Group,
    Marked,
    Sample,
    chance_of_change,
    likeliest_group,
)
from domain.reputation.analysis.significance import SIGNIFICANCE
from domain.reputation.scores import Score, mean

_MOST_GROUPS = 4


@dataclass(frozen=True, slots=True)
class Component:
    """A group's scores in both periods, and the points by which they moved the mean."""

    group: Group
    earlier: list[Score]
    later: list[Score]
    # Its share of the later period's scores.
    share: float
    points: float
    chance: float


@dataclass(frozen=True, slots=True)
class Decomposition:
    # Greatest fall first.
    components: list[Component]
    # The scores that no group holds.
    rest_earlier: list[Score]
    rest_later: list[Score]


def mark(scores: Sequence[Score], first_rated: Mapping[str, int], period_end: int) -> list[Marked]:
    segments = {
        client: Segment.of(count, first_rated.get(client, period_end), period_end)
        for client, count in Counter(score.client for score in scores).items()
    }
    return [Marked(score, segments[score.client]) for score in scores]


def _split(scores: Iterable[Marked], group: Group) -> tuple[list[Score], list[Marked]]:
    inside, outside = [], []
    for marked in scores:
        if group.holds(marked):
            inside.append(marked.score)
        else:
            outside.append(marked)
    return inside, outside


def _whole(earlier: Sequence[Score], later: Sequence[Score]) -> Group:
    """A fall in all scores is general, unless they all have a client or a tag that most earlier ones lacked."""
    sample = later[0]
    for group in [Group(CauseKind.CLIENT, sample.client), *(Group(CauseKind.TAG, tag) for tag in sample.tags)]:
        is_everywhere = all(group.holds(Marked(score, "")) for score in later)
        if is_everywhere and 2 * sum(group.holds(Marked(score, "")) for score in earlier) < len(earlier):
            return group
    return Group(CauseKind.GENERAL)


def decompose(earlier: Sequence[Marked], later: Sequence[Marked]) -> Decomposition:
    """Takes out one group after another, then measures each against the scores that are left.

    A period's mean is the mean of that rest, plus each group's share of the scores times its distance from the rest.
    So the groups' points and the change in the rest add up to the whole change.
    """
    earlier_count, later_count = len(earlier), len(later)
    taken: list[tuple[Group, float, list[Score], list[Score]]] = []
    while len(taken) < _MOST_GROUPS and (found := likeliest_group(earlier, later)):
        was, earlier_left = _split(earlier, found[0])
        now, later_left = _split(later, found[0])
        if not (earlier_left and later_left):
            break
        earlier, later = earlier_left, later_left
        taken.append((*found, was, now))

    rest_earlier, rest_later = [marked.score for marked in earlier], [marked.score for marked in later]
    level_was, level_now = mean(rest_earlier), mean(rest_later)
    components = []
    for group, chance, was, now in taken:
        pull_was = sum(score.value - level_was for score in was) / earlier_count
        pull_now = sum(score.value - level_now for score in now) / later_count
        components.append(Component(group, was, now, len(now) / later_count, pull_now - pull_was, chance))

    if (chance := chance_of_change(Sample(earlier), Sample(later))) <= SIGNIFICANCE:
        whole, share = _whole(rest_earlier, rest_later), len(rest_later) / later_count
        components.append(Component(whole, rest_earlier, rest_later, share, level_now - level_was, chance))
    falls = sorted((component for component in components if component.points < 0), key=lambda one: one.points)
    return Decomposition(falls, rest_earlier, rest_later)
