"""An agent's strengths and concerns, each with the figures that show it."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from domain.reputation.chance import SIGNIFICANCE, Pool, chance_of_gap
from domain.reputation.records import PASS_MARK
from domain.reputation.scores import Score, by_client, counted, mean, quoted, robust_score

_FEW_CLIENTS = 5
_SATISFIED_PERCENT = 80
_TAGS_EXAMINED = 20


class Remedy(NamedTuple):
    action: str
    impact: str
    # What it would add to the mean score, where that can be computed.
    points: float = 0


class Observation(NamedTuple):
    """A concern if it has a remedy, and otherwise a strength."""

    area: str
    score: float
    details: str
    remedy: Remedy | None = None


class Evidence:
    """The scores of a period, oldest first, with what several observations need of them."""

    def __init__(self, scores: Sequence[Score]) -> None:
        self.scores = scores
        self.clients = by_client(scores)
        self.mean = mean(scores)
        self.robust_score = robust_score(scores)
        self.busiest_share = max(map(len, self.clients.values())) / len(scores)
        self.is_narrow = self.busiest_share > 0.5 or len(self.clients) < _FEW_CLIENTS
        self._pool = Pool(score.value for score in scores)

    def gap(self, group: Sequence[Score], rivals: int = 1) -> float:
        """How far the group's mean lies from the other scores', or zero if chance explains that."""
        others = len(self.scores) - len(group)
        if not (group and others):
            return 0
        gap = (mean(group) - self.mean) * len(self.scores) / others
        # Doubled, since a gap in either direction counts.
        return gap if chance_of_gap(gap, self._pool, len(group), others) * 2 * rivals <= SIGNIFICANCE else 0

    def contrast(self, area: str, group: Sequence[Score], action: str, rivals: int = 1) -> Iterator[Observation]:
        if gap := self.gap(group, rivals):
            level, points = mean(group), -gap * len(group) / len(self.scores)
            details = f"{counted(len(group), 'score')} averaging {level:.1f}, against {level - gap:.1f} for the others."
            remedy = Remedy(action, f"{points:+.1f} points on the mean, if these scores matched the others", points)
            yield Observation(area, level, details, remedy if gap < 0 else None)

    @property
    def later_half(self) -> Sequence[Score]:
        return self.scores[len(self.scores) // 2 :]


def _satisfaction(evidence: Evidence) -> Observation:
    negative = [score for score in evidence.scores if score.value < PASS_MARK]
    percent = 100 - 100 * len(negative) / len(evidence.scores)
    details = f"{percent:.1f}% of {counted(len(evidence.scores), 'score')} reached {PASS_MARK} or more."
    points = sum(PASS_MARK - score.value for score in negative) / len(evidence.scores)
    impact = f"{points:+.1f} points on the mean, if each of those reached {PASS_MARK}"
    remedy = Remedy(f"Follow up the {counted(len(negative), 'score')} under {PASS_MARK}", impact, points)
    return Observation("Client satisfaction", percent, details, remedy if percent < _SATISFIED_PERCENT else None)


def _breadth(evidence: Evidence) -> Observation:
    percent = 100 * evidence.busiest_share
    details = (
        f"Scores came from {counted(len(evidence.clients), 'client')}, and {percent:.1f}% of them from the busiest. "
        f"Counting each client once gives {evidence.robust_score:.1f}, against a mean of {evidence.mean:.1f}."
    )
    remedy = Remedy("Ask more clients for ratings", "A score that no single client decides")
    return Observation("Breadth of clients", 100 - percent, details, remedy if evidence.is_narrow else None)


def _tags(evidence: Evidence) -> Iterator[Observation]:
    tagged = defaultdict(list)
    for score in evidence.scores:
        for tag in score.tags:
            tagged[tag].append(score)
    examined = heapq.nlargest(_TAGS_EXAMINED, tagged, key=lambda tag: len(tagged[tag]))
    for tag in examined:
        name = f"tagged {quoted(tag)}"
        yield from evidence.contrast(f"Work {name}", tagged[tag], f"Improve the work {name}", len(examined))


def _validations(responses: Sequence[int]) -> Iterator[Observation]:
    outcomes = Counter(response >= PASS_MARK for response in responses)
    if responses:
        details = f"{outcomes[True]} of {counted(len(responses), 'answered validation')} passed."
        remedy = Remedy("Mend what the validators rejected, and ask again", "A validation record with no failure")
        percent = 100 * outcomes[True] / len(responses)
        yield Observation("Validations", percent, details, remedy if outcomes[False] else None)


def observe(evidence: Evidence, first_rated: Mapping[str, int], responses: Sequence[int]) -> list[Observation]:
    """`responses` are the period's validation responses."""
    firsts = [given[0] for client, given in evidence.clients.items() if given[0].timestamp == first_rated.get(client)]
    return [
        _satisfaction(evidence),
        *_tags(evidence),
        *evidence.contrast("First interactions", firsts, "Improve what new clients meet first"),
        *evidence.contrast("Recent scores", evidence.later_half, "Find what changed; getRootCauseAnalysis can help"),
        _breadth(evidence),
        *_validations(responses),
    ]
