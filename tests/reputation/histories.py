"""Synthetic rating histories, in which a cause can be planted."""

from uuid import uuid4

from domain.reputation.periods import DAY
from domain.reputation.scores import Agent, Score
from domain.reputation.summary import ExcludedRatings

NOW = 1_800_000_000
AGENT = Agent(chain_id=1, agent_id=7, data_version=uuid4(), history_version=uuid4(), flag_tags=[])
NONE_EXCLUDED = ExcludedRatings(revoked=0, measure=0, flag=0, out_of_range=0)
TAGS = ("trade", "swap", "bridge", "stake")
HOSTILE = f"0x{'bad':0>40}"

SHAPES = {
    "normal": lambda random: min(max(round(random.gauss(82, 9)), 0), 100),
    "even": lambda random: random.randint(0, 100),
    "mostly perfect": lambda random: 0 if random.random() < 0.08 else 100,
    "stars": lambda random: random.choices((20, 40, 60, 80, 100), (1, 1, 2, 6, 10))[0],
}


def address(number):
    return f"0x{number:040x}"


def steady(random, count, *, days=60, shape="normal", clients=40, now=NOW):
    """Return scores that are independent of client, tag and time."""
    return [
        Score(
            client=address(random.randrange(clients)),
            value=SHAPES[shape](random),
            timestamp=now - random.randrange(60, days * DAY),
            tag1=random.choice(TAGS),
            tag2=random.choice(("", "defi")),
        )
        for _ in range(count)
    ]


def lowered(scores, by, where):
    return [score._replace(value=max(score.value - by, 0)) if where(score) else score for score in scores]


def in_order(scores):
    return sorted(scores, key=lambda score: score.timestamp)


def first_rated(scores):
    return {score.client: score.timestamp for score in reversed(in_order(scores))}
