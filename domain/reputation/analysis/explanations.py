"""Weights the explanations of a low score by how often such scores occur in the same circumstances.

Each circumstance (the hour, the tag, the client) has a rate of low scores. Its weight is the amount by which that rate
exceeds the agent's usual rate. The usual rate is the weight of a one-off. Every client counts once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domain.common.inputs import Choice
from domain.reputation.analysis.significance import wilson_lower_bound
from domain.reputation.periods import HOUR
from domain.reputation.scores import Score, by_client, pluralize, quoted, robust_score

# The time windows in which other scores may reflect the same incident. The one with the greater weight is used.
_INCIDENT_HOURS = (2, 24)
# Tags are also tested in this window, because older scores can dilute a recent weakness.
_RECENT_HOURS = 7 * 24


class DisputeCauseKind(Choice):
    """What explains a low score."""

    INCIDENT = "incident", "Other clients gave low scores at the same time."
    TAG = "tag", "Other clients give low scores under the same tag."
    HARSH_CLIENT = "harshClient", "The client marks other agents down too."
    GRIEVANCE = "grievance", "The client keeps marking this agent down."
    ORDINARY = "ordinary", "No pattern: the agent's ordinary variation."


class OtherAgentScore(NamedTuple):
    """The mean score that the client gave another agent, and that agent's mean from other clients."""

    given: float
    from_others: float | None


class Explanation(NamedTuple):
    kind: DisputeCauseKind
    cause: str
    weight: float
    evidence: str


class Case:
    def __init__(self, disputed: Score, neighbours: Sequence[Score], elsewhere: Sequence[OtherAgentScore]) -> None:
        """`neighbours` are the agent's other scores around the disputed one."""
        self.disputed = disputed
        self.own = [score for score in neighbours if score.client == disputed.client]
        self.others = [score for score in neighbours if score.client != disputed.client]
        self._elsewhere = elsewhere
        self.usual = robust_score(self.others) if self.others else disputed.value
        self.shortfall = max(self.usual - disputed.value, 0)
        # A score is low when it is nearer to the disputed score than to the usual one.
        self.low = disputed.value + self.shortfall / 2
        baseline = [score for score in self.others if not self._is_within(_INCIDENT_HOURS[-1], score)] or self.others
        hits, clients = self._low_clients(baseline)
        # Laplace's rule of succession: with no other clients, the rate of low scores is taken to be one half.
        self.usual_rate = (hits + 1) / (clients + 2)

    def _is_within(self, hours: int, score: Score) -> bool:
        return abs(score.timestamp - self.disputed.timestamp) <= hours * HOUR

    def _low_clients(self, scores: Sequence[Score]) -> tuple[float, int]:
        """Return the sum of each client's share of low scores, and the number of clients."""
        clients = by_client(scores).values()
        return sum(self.count_low(given) / len(given) for given in clients), len(clients)

    def count_low(self, scores: Sequence[Score]) -> int:
        return sum(score.value <= self.low for score in scores)

    def _excess(self, hits: float, trials: int) -> float:
        return max(wilson_lower_bound(hits, trials) - self.usual_rate, 0) if trials else 0

    def _from_other_clients(
        self, kind: DisputeCauseKind, cause: str, scores: Sequence[Score], which: str
    ) -> Explanation:
        hits, clients = self._low_clients(scores)
        evidence = (
            f"Of {pluralize(len(scores), 'score')} from {pluralize(clients, 'other client')} {which}, "
            f"{self.count_low(scores)} came to {self.low:.1f} or less."
        )
        return Explanation(kind, cause, self._excess(hits, clients), evidence)

    def _incidents(self) -> Iterator[Explanation]:
        for hours in _INCIDENT_HOURS:
            near = [score for score in self.others if self._is_within(hours, score)]
            cause = "A problem at the time, which other clients met too"
            yield self._from_other_clients(DisputeCauseKind.INCIDENT, cause, near, f"within {hours} hours")

    def _weak_tags(self) -> Iterator[Explanation]:
        apart = [score for score in self.others if not self._is_within(_INCIDENT_HOURS[-1], score)]
        for tag in self.disputed.tags:
            tagged = [score for score in apart if tag in score.tags]
            cause = f"A lasting weakness in the work tagged {quoted(tag)}"
            yield self._from_other_clients(DisputeCauseKind.TAG, cause, tagged, "with that tag on other days")
            recent = [score for score in tagged if self._is_within(_RECENT_HOURS, score)]
            yield self._from_other_clients(
                DisputeCauseKind.TAG, cause, recent, "with that tag on other days within a week"
            )

    def _client_record(self) -> Iterator[Explanation]:
        harsh = sum(
            given <= (self.low if from_others is None else from_others - self.shortfall / 2)
            for given, from_others in self._elsewhere
        )
        yield Explanation(
            DisputeCauseKind.HARSH_CLIENT,
            "A client that marks agents down generally",
            self._excess(harsh, len(self._elsewhere)),
            f"The client marked down {harsh} of the {pluralize(len(self._elsewhere), 'other agent')} that it scored.",
        )
        low = self.count_low(self.own)
        yield Explanation(
            DisputeCauseKind.GRIEVANCE,
            "A client that keeps marking this agent down",
            self._excess(low, len(self.own)),
            f"{low} of the client's {pluralize(len(self.own), 'other score')} for it came to {self.low:.1f} or less.",
        )

    def explanations(self) -> list[Explanation]:
        """Return the explanations that have a positive weight, the greatest first."""
        if not self.others:
            return [Explanation(DisputeCauseKind.ORDINARY, "Unknown", 1, "No other client scored the agent then.")]
        usual = f"Other clients usually give {self.usual:.1f}"
        if not self.shortfall:
            return [Explanation(DisputeCauseKind.ORDINARY, "The score is not low for this agent", 1, f"{usual}.")]
        evidence = f"{usual}, and {self.low:.1f} or lower about {self.usual_rate:.0%} of the time."
        best: dict[DisputeCauseKind, Explanation] = {}
        for one in sorted([*self._incidents(), *self._weak_tags(), *self._client_record()], key=lambda x: -x.weight):
            best.setdefault(one.kind, one)
        one_off = Explanation(
            DisputeCauseKind.ORDINARY, "A one-off, with no pattern behind it", self.usual_rate, evidence
        )
        return sorted([one_off, *(one for one in best.values() if one.weight)], key=lambda x: -x.weight)
