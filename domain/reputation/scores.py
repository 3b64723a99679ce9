"""The agent and score types that the analyses share, with basic aggregates."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple
from uuid import UUID

from domain.common.jsontext import dumps

_QUOTED_LENGTH = 66


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent on one chain. `flag_tags` lists the tags whose ratings are 0/1 flags there, rather than scores."""

    chain_id: int
    agent_id: int
    data_version: UUID
    history_version: UUID
    flag_tags: list[str]


class Score(NamedTuple):
    client: str
    value: float
    timestamp: int
    tag1: str
    tag2: str

    @property
    def tags(self) -> tuple[str, ...]:
        if self.tag2 and self.tag2 != self.tag1:
            return (self.tag1, self.tag2) if self.tag1 else (self.tag2,)
        return (self.tag1,) if self.tag1 else ()


def mean(scores: Collection[Score]) -> float:
    return fmean([score.value for score in scores])


def by_client(scores: Iterable[Score]) -> dict[str, list[Score]]:
    grouped = defaultdict(list)
    for score in scores:
        grouped[score.client].append(score)
    return dict(grouped)


def robust_score(scores: Iterable[Score]) -> float:
    """Return the median of the clients' means, so that a client with many scores counts once."""
    return median(mean(given) for given in by_client(scores).values())


def quoted(chain_text: str) -> str:
    """Truncate untrusted text and quote it as JSON, so that it stays on one line and inside its quotes."""
    return dumps(chain_text if len(chain_text) <= _QUOTED_LENGTH else f"{chain_text[:_QUOTED_LENGTH]}…").decode()


def pluralize(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
