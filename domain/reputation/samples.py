"""Synthetic agents for the demo, each with a pattern that the tools can detect."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import Any
from urllib.parse import quote

from domain.common.jsontext import dumps
from domain.reputation.ingest.models import (
    AgentEvent,
    Rating,
    Record,
    Revocation,
    ValidationRequest,
    ValidationResponse,
)
from domain.reputation.periods import DAY, HOUR

# Far above the ids of real chains and agents, so that the samples never mix with an operator's own ratings.
SAMPLE_CHAIN = 800_400_000_000_000
FIRST_SAMPLE_AGENT = 900_000_001
_DAYS = 150
_TAGS = ("trade", "swap", "bridge")
# The name, the usual score, and what happens to it.
_AGENTS = (
    ("Harbour Router", 88, "Its bridge work has gone wrong in the last weeks."),
    ("Ledger Scout", 91, "Steady and well liked."),
    ("Moon Signals", 42, "One client floods it with perfect scores."),
    ("Quote Desk", 82, "Had one very bad day."),
    ("Gas Watcher", 74, "Rated with flags and measures as well as scores."),
)


def _hex(*words: object, digits: int = 40) -> str:
    return f"0x{hashlib.sha256(repr(words).encode()).hexdigest()[:digits]}"


class _SampleAgent:
    def __init__(self, number: int, now: int) -> None:
        self._number, self._now = number, now
        self._agent_id = FIRST_SAMPLE_AGENT + number
        self._random = Random(number)
        self._indexes: Counter[str] = Counter()

    def _rating(self, client: object, value: float, age: int, tag: str) -> Rating:
        address = _hex("client", client)
        self._indexes[address] += 1
        return Rating(
            agent_id=self._agent_id,
            client=address,
            feedback_index=self._indexes[address],
            value=round(value),
            timestamp=self._now - age,
            tag1=tag,
        )

    def _scores(self, usual: int) -> Iterator[Rating]:
        random = self._random
        for age in sorted((random.randrange(HOUR, _DAYS * DAY) for _ in range(900)), reverse=True):
            tag, level = random.choice(_TAGS), usual
            if self._number == 0 and tag == "bridge" and age < 26 * DAY:
                level -= 55
            if self._number == 3 and (self._now - age) // DAY == self._now // DAY - 9:
                level -= 65
            yield self._rating(int(random.expovariate(1 / 30)), min(max(random.gauss(level, 7), 0), 100), age, tag)

    def _special_cases(self) -> Iterator[Record]:
        if self._number == 2:
            yield from (self._rating("fan", 100, age * HOUR, "trade") for age in range(600, 0, -1))
        for prober in range(24 if self._number == 4 else 3):
            age = self._random.randrange(HOUR, 28 * DAY)
            yield self._rating(("prober", prober), 1, age, "uptime")
            yield self._rating(("prober", prober), self._random.randrange(80, 900), age, "responseTime")
        yield self._rating("whale", 10**30, 3 * DAY, "trade")
        yield (revoked := self._rating("hasty", 0, 5 * DAY, "swap"))
        yield Revocation(agent_id=self._agent_id, client=revoked.client, feedback_index=revoked.feedback_index)

    def _validations(self) -> Iterator[Record]:
        for age, score in ((70, 100), (35, 92), (12, 20 if self._number in (0, 2) else 88), (1, None)):
            requested_at = self._now - age * DAY
            shared: dict[str, Any] = {
                "agent_id": self._agent_id,
                "contract": _hex("registry"),
                "request_hash": _hex(self._agent_id, age, digits=64),
                "validator": _hex("validator", age % 2),
            }
            yield ValidationRequest(**shared, timestamp=requested_at)
            if score is not None:
                yield ValidationResponse(**shared, timestamp=requested_at + HOUR, score=score, tag="audit")

    def records(self) -> Iterator[Record]:
        name, usual, pattern = _AGENTS[self._number]
        profile = {"name": name, "description": f"A sample agent. {pattern}"}
        yield AgentEvent(
            agent_id=self._agent_id,
            timestamp=self._now - _DAYS * DAY,
            is_registration=True,
            owner=_hex("owner", name),
            token_uri=f"data:application/json,{quote(dumps(profile))}",
            profile=profile,
        )
        yield from self._scores(usual)
        yield from self._special_cases()
        yield from self._validations()


def sample_records(now: int) -> list[Record]:
    """Return the same records every time, dated relative to `now`, so that storing them again adds none."""
    return [record for number in range(len(_AGENTS)) for record in _SampleAgent(number, now).records()]
