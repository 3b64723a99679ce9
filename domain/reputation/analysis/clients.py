"""Tier 2: segments and ranks an agent's clients."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

from domain.common.inputs import Choice
from domain.reputation.arguments import ClientsQuery
from domain.reputation.periods import DAY
from domain.reputation.records import PASS_MARK
from domain.reputation.results import PeriodAnswer, Result, Tenths, about
from domain.reputation.scores import Agent, Score, by_client, mean
from domain.reputation.summary import ExcludedRatings

_LOYAL_SCORES = 5
_NEW_CLIENT_SECONDS = 30 * DAY
_MAX_CLIENTS = 10
_MAX_TAGS = 5
_STABLE_WITHIN_POINTS = 5


class Segment(Choice):
    LOYAL = "loyal"
    OCCASIONAL = "occasional"
    NEW = "new"

    @classmethod
    def of(cls, scores: int, first_rated: int, period_end: int) -> "Segment":
        if scores >= _LOYAL_SCORES:
            return cls.LOYAL
        return cls.NEW if first_rated >= period_end - _NEW_CLIENT_SECONDS else cls.OCCASIONAL


class ClientTrend(Choice):
    """How the later half of a client's scores compares with the earlier."""

    IMPROVING = "improving", "Over 5 points higher."
    STABLE = "stable", "Within 5 points."
    DECLINING = "declining", "Over 5 points lower."

    @classmethod
    def of(cls, given: Sequence[Score]) -> "ClientTrend":
        half = len(given) // 2
        change = mean(given[-half:]) - mean(given[:half]) if half else 0
        if abs(change) <= _STABLE_WITHIN_POINTS:
            return cls.STABLE
        return cls.IMPROVING if change > 0 else cls.DECLINING


class ClientSegment(Result):
    """Clients of one kind."""

    count: int = about("How many clients.")
    average_score: Tenths | None = about("The mean of their scores; null with no clients.")
    feedbacks_per_client: Tenths | None = about("Their scores per client; null with no clients.")

    @classmethod
    def of(cls, clients: Sequence[Sequence[Score]]) -> Self:
        scores = [score for given in clients for score in given]
        if not scores:
            return cls(count=0, average_score=None, feedbacks_per_client=None)
        return cls(count=len(clients), average_score=mean(scores), feedbacks_per_client=len(scores) / len(clients))


class ClientSegments(Result):
    """Every client with a score in the period is in one segment."""

    loyal: ClientSegment = about("Clients with 5 or more scores in the period.")
    occasional: ClientSegment = about("Clients that are neither loyal nor new.")
    new: ClientSegment = about("Clients that are not loyal, and first rated the agent in the last 30 days.")


class RatingClient(Result):
    """One client's scores in the period."""

    address: str = about("In lower case.")
    feedback_count: int = about("How many scores.")
    average_score: Tenths = about("Their mean.")
    tags: list[str] = about("The five tags that the client used most.")
    recent_trend: ClientTrend = about("The later half of the scores against the earlier; stable within 5 points.")

    @classmethod
    def of(cls, given: Sequence[Score]) -> Self:
        uses = Counter(tag for score in given for tag in score.tags)
        return cls(
            address=given[0].client,
            feedback_count=len(given),
            average_score=mean(given),
            tags=heapq.nsmallest(_MAX_TAGS, uses, key=lambda tag: (-uses[tag], tag)),
            recent_trend=ClientTrend.of(given),
        )


class ClientAnalysis(PeriodAnswer):
    """An agent's clients, by segment and one by one."""

    client_segments: ClientSegments = about("The clients by how often and since when they rate.")
    top_clients: list[RatingClient] = about("The ten most active with minFeedbacks scores or more.")
    risk_clients: list[RatingClient] = about("Up to ten that average under 50 over minFeedbacks or more, lowest first.")
    excluded: ExcludedRatings = about("What was left out, and why.")


def analyse_clients(
    agent: Agent,
    query: ClientsQuery,
    scores: Sequence[Score],
    first_rated: Mapping[str, int],
    excluded: ExcludedRatings,
    now: int,
) -> ClientAnalysis:
    """`scores` are oldest first."""
    clients = by_client(scores)
    segments: dict[Segment, list[list[Score]]] = {segment: [] for segment in Segment}
    for client, given in clients.items():
        segments[Segment.of(len(given), first_rated.get(client, given[0].timestamp), now)].append(given)
    means = {client: mean(given) for client, given in clients.items() if len(given) >= query.min_feedbacks}
    top = heapq.nsmallest(_MAX_CLIENTS, means, key=lambda client: (-len(clients[client]), client))
    unhappy = (client for client in means if means[client] < PASS_MARK)
    at_risk = heapq.nsmallest(_MAX_CLIENTS, unhappy, key=lambda client: (means[client], -len(clients[client]), client))
    return ClientAnalysis(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=query.period,
        client_segments=ClientSegments(**{segment: ClientSegment.of(members) for segment, members in segments.items()}),
        top_clients=[RatingClient.of(clients[client]) for client in top],
        risk_clients=[RatingClient.of(clients[client]) for client in at_risk],
        excluded=excluded,
    )
