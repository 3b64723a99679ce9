"""An agent's strengths and concerns, each with the figures that show it."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from domain.reputation.analysis.significance import SIGNIFICANCE, Distribution, gap_p_value
from domain.reputation.records import PASS_MARK
from domain.reputation.scores import Score, by_client, mean, pluralize, quoted, robust_score

_FEW_CLIENTS = 5
_SATISFIED_PERCENT = 80
_TAGS_EXAMINED = 20
# A client is flooding if its number of scores passes all three: a minimum, a multiple of the median, a share of all.
_FLOOD_SCORES, _FLOOD_TIMES, _FLOOD_SHARE = 10, 5, 0.1


class Remedy(NamedTuple):
    action: str
    impact: str
    # The effect on the mean score, in points, where it can be computed.
    points: float = 0


class Observation(NamedTuple):
    """A finding, which is a concern if it has a remedy and a strength otherwise."""

    area: str
    score: float
    details: str
    remedy: Remedy | None = None


class Evidence:
    """The scores of a period, oldest first, with the statistics that several observations share."""

    def __init__(self, scores: Sequence[Score]) -> None:
        self.total = len(scores)
        self.clients = by_client(scores)
        self.mean = mean(scores)
        self.robust_score = robust_score(scores)
        self.busiest_share = max(map(len, self.clients.values())) / len(scores)
        self.is_narrow = self.busiest_share > 0.5 or len(self.clients) < _FEW_CLIENTS
        most = max(_FLOOD_SCORES, _FLOOD_TIMES * median(map(len, self.clients.values())), _FLOOD_SHARE * len(scores))
        self.floods = {client: given for client, given in self.clients.items() if len(given) > most}
        # Findings exclude flooding clients, whose tags would look like strengths and all other tags like concerns.
        self.scores = [score for score in scores if score.client not in self.floods]
        self._level = mean(self.scores)
        self._distribution = Distribution(score.value for score in self.scores)

    def gap(self, group: Sequence[Score], comparisons: int = 1) -> float:
        """Return the group's mean minus the other scores' mean, or zero if the difference is not significant."""
        others = len(self.scores) - len(group)
        if not (group and others):
            return 0
        gap = (mean(group) - self._level) * len(self.scores) / others
        # The p-value is doubled for a two-sided test, and multiplied for Bonferroni's correction.
        return gap if gap_p_value(gap, self._distribution, len(group), others) * 2 * comparisons <= SIGNIFICANCE else 0

    def contrast(self, area: str, group: Sequence[Score], action: str, comparisons: int = 1) -> Iterator[Observation]:
        if gap := self.gap(group, comparisons):
            level, points = mean(group), -gap * len(group) / self.total
            details = (
                f"{pluralize(len(group), 'score')} averaging {level:.1f}, against {level - gap:.1f} for the others."
            )
            remedy = Remedy(action, f"{points:+.1f} points on the mean, if these scores matched the others", points)
            yield Observation(area, level, details, remedy if gap < 0 else None)

    @property
    def later_half(self) -> Sequence[Score]:
        return self.scores[len(self.scores) // 2 :]


def _satisfaction(evidence: Evidence) -> Observation:
    negative = [score for score in evidence.scores if score.value < PASS_MARK]
    percent = 100 - 100 * len(negative) / len(evidence.scores)
    details = f"{percent:.1f}% of {pluralize(len(evidence.scores), 'score')} reached {PASS_MARK} or more."
    points = sum(PASS_MARK - score.value for score in negative) / evidence.total
    impact = f"{points:+.1f} points on the mean, if each of those reached {PASS_MARK}"
    remedy = Remedy(f"Follow up the {pluralize(len(negative), 'score')} under {PASS_MARK}", impact, points)
    return Observation("Client satisfaction", percent, details, remedy if percent < _SATISFIED_PERCENT else None)


def _breadth(evidence: Evidence) -> Observation:
    percent = 100 * evidence.busiest_share
    details = (
        f"Scores came from {pluralize(len(evidence.clients), 'client')}, and {percent:.1f}% of them from the busiest. "
        f"Counting each client once gives {evidence.robust_score:.1f}, against a mean of {evidence.mean:.1f}."
    )
    remedy = Remedy("Ask more clients for ratings", "A score that no single client decides")
    return Observation("Breadth of clients", 100 - percent, details, remedy if evidence.is_narrow else None)


def _floods(evidence: Evidence) -> Iterator[Observation]:
    for client, given in evidence.floods.items():
        details = (
            f"Client {quoted(client)} gave {len(given)} of {evidence.total} scores, averaging {mean(given):.1f}. "
            "The other findings leave them out."
        )
        effect = abs(mean(given) - evidence.mean) * len(given) / (evidence.total - len(given))
        remedy = Remedy(
            "Go by robustScore, and check these scores", f"They move the mean by {effect:.1f} points", effect
        )
        yield Observation("A flood from one client", 100 - 100 * len(given) / evidence.total, details, remedy)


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
        details = f"{outcomes[True]} of {pluralize(len(responses), 'answered validation')} passed."
        remedy = Remedy("Mend what the validators rejected, and ask again", "A validation record with no failure")
        percent = 100 * outcomes[True] / len(responses)
        yield Observation("Validations", percent, details, remedy if outcomes[False] else None)


def observe(evidence: Evidence, first_rated: Mapping[str, int], responses: Sequence[int]) -> list[Observation]:
    """`responses` are the period's validation responses."""
    opening = (given[0] for client, given in evidence.clients.items() if client not in evidence.floods)
    firsts = [score for score in opening if score.timestamp == first_rated.get(score.client)]
    return [
        _satisfaction(evidence),
        *_tags(evidence),
        *evidence.contrast("First interactions", firsts, "Improve what new clients meet first"),
        *evidence.contrast("Recent scores", evidence.later_half, "Find what changed; getRootCauseAnalysis can help"),
        _breadth(evidence),
        *_floods(evidence),
        *_validations(responses),
    ]
