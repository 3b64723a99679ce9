"""Tiers 1 and 2 against a plain recomputation from the definitions, which shares no code with the server."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from random import Random
from statistics import mean, median, quantiles

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from domain.reputation.ingest.models import Revocation
from tests.reputation.chains import Chain
from tests.reputation.histories import HOSTILE, steady

DAY = 86_400
MEASURES = {"reachable", "ownerVerified", "responseTime", "blocktimeFreshness", "revenues", "tradingYield"}
DAYS = {"7d": 7, "30d": 30, "90d": 90, "365d": 365, "all": 10_000}


def tenths(expected):
    return None if expected is None else pytest.approx(expected, abs=0.0501)


def messy_history(chain, random):
    ratings = []
    for _ in range(random.choice((3, 40, 250))):
        tag = random.choice(("trade", "trade", "trade", "swap", "", "alive", "responseTime"))
        edge = random.choice(((0, 0), (20, 0), (2001, 2), (4999, 2), (50, 0), (100, 0), (10**20, 18)))
        wild = random.choice(((-1, 0), (101, 0), (10**38, 0), (10**20 + 1, 18)))
        value, decimals = random.choice((edge, edge, wild, (random.randrange(10_001), 2), (random.randrange(101), 0)))
        if tag == "alive" and random.random() < 0.97:
            value, decimals = random.randrange(2), 0
        # Half an hour away from the start of any period, so that the clock may run on during the test.
        age = int(random.choice((6, 45, 400)) * 24 * random.random()) * 3600 + 1800
        agent_id, client = chain.agent_id + random.choice((0, 0, 0, 1, 2, 3)), int(random.expovariate(1 / 8))
        tags = {"tag1": tag, "tag2": random.choice(("", "defi", "trade"))}
        ratings.append(chain.rating(client, value, age, agent_id, value_decimals=decimals, **tags))
    ratings.append(chain.rating(0, 77, 500 * DAY))
    return ratings, [rating for rating in ratings if random.random() < 0.1]


class Recomputation:
    def __init__(self, chain, ratings, revoked):
        self.chain, self.ratings, self.revoked = chain, ratings, set(revoked)
        used = defaultdict(lambda: defaultdict(set))
        for rating in ratings:
            used[rating.tag1][rating.client].add(rating.value / 10**rating.value_decimals)
        self.flags = {
            tag
            for tag, clients in used.items()
            if tag and len(clients) >= 5 and sum(values <= {0, 1} for values in clients.values()) / len(clients) >= 0.95
        }

    def reason(self, rating):
        reasons = {
            "revoked": rating in self.revoked,
            "measure": rating.tag1 in MEASURES,
            "flag": rating.tag1 in self.flags,
            "outOfRange": not 0 <= rating.value <= 100 * 10**rating.value_decimals,
        }
        return next((reason for reason, applies in reasons.items() if applies), None)

    def within(self, period, agent_id=None):
        agent_id, start = agent_id or self.chain.agent_id, self.chain.now - DAYS[period] * DAY
        return [rating for rating in self.ratings if rating.agent_id == agent_id and rating.timestamp >= start]

    def scores(self, period, agent_id=None):
        return [rating for rating in self.within(period, agent_id) if not self.reason(rating)]

    def check_summary(self, period):
        answer, scores = self.chain.ask("getReputationSummary", period=period), self.scores(period)
        numbers, clients = values(scores), grouped(scores, lambda rating: rating.client)
        bands = {"0-20": (-1, 20), "21-40": (20, 40), "41-60": (40, 60), "61-80": (60, 80), "81-100": (80, 100)}
        assert answer["metrics"] == {
            "averageScore": tenths(mean(numbers) if scores else None),
            "medianScore": tenths(median(numbers) if scores else None),
            "robustScore": tenths(median(mean(values(own)) for own in clients.values()) if scores else None),
            "minScore": min(numbers, default=None),
            "maxScore": max(numbers, default=None),
            "totalFeedbacks": len(scores),
            "uniqueClients": len(clients),
            "positiveRatio": pytest.approx(mean(n >= 50 for n in numbers), abs=0.00501) if scores else None,
            "scoreDistribution": {band: sum(low < n <= high for n in numbers) for band, (low, high) in bands.items()},
        }
        assert answer["tags"] == Counter(tag for rating in scores for tag in {rating.tag1, rating.tag2} if tag)
        reasons = Counter(map(self.reason, self.within(period)))
        assert answer["excluded"] == {name: reasons[name] for name in ("revoked", "measure", "flag", "outOfRange")}

    def check_trend(self, period, granularity, metric):
        answer = self.chain.ask("getReputationTrend", period=period, granularity=granularity, metric=metric)
        measure = {
            "averageScore": lambda scores: mean(values(scores)),
            "feedbackCount": len,
            "clientCount": lambda scores: len({rating.client for rating in scores}),
        }[metric]
        buckets = grouped(self.scores(period), lambda rating: bucket(rating, granularity))
        points = [(start, measure(buckets[start])) for start in sorted(buckets)]
        assert answer["dataPoints"] == [{"timestamp": start, "value": tenths(value)} for start, value in points]
        if points and points[0][1]:
            change = (points[-1][1] / points[0][1] - 1) * 100
            assert answer["trend"]["changePercent"] == tenths(change)
            assert answer["trend"]["direction"] == ("up" if change > 1 else "down" if change < -1 else "stable")
        week = self.scores("7d")
        if metric == "averageScore":
            assert answer["trend"]["movingAverage7d"] == tenths(measure(week) if week else None)
        else:
            days = grouped(week, lambda rating: bucket(rating, "day")).values()
            assert answer["trend"]["movingAverage7d"] == tenths(sum(map(measure, days)) / 7)

    def check_clients(self, period, least):
        clients = grouped(self.scores(period), lambda rating: rating.client)
        if not clients:
            assert self.chain.refusal("getClientAnalysis", period=period)[:2] == (422, "INSUFFICIENT_DATA")
            return
        answer = self.chain.ask("getClientAnalysis", period=period, minFeedbacks=least)
        known = {rating.client for rating in self.within("all") if rating.timestamp < self.chain.now - 30 * DAY}
        segments = grouped(
            clients.values(),
            lambda own: "loyal" if len(own) >= 5 else "occasional" if own[0].client in known else "new",
        )
        for name in ("loyal", "occasional", "new"):
            numbers = [value for own in segments[name] for value in values(own)]
            assert answer["clientSegments"][name] == {
                "count": len(segments[name]),
                "averageScore": tenths(mean(numbers) if numbers else None),
                "feedbacksPerClient": tenths(len(numbers) / len(segments[name]) if numbers else None),
            }
        rows = [(client, len(own), mean(values(own))) for client, own in sorted(clients.items()) if len(own) >= least]
        for name, expected in {
            "topClients": sorted(rows, key=lambda row: -row[1]),
            "riskClients": sorted((row for row in rows if row[2] < 50), key=lambda row: (row[2], -row[1])),
        }.items():
            listed = [(row["address"], row["feedbackCount"], row["averageScore"]) for row in answer[name]]
            assert listed == [(client, count, tenths(average)) for client, count, average in expected[:10]]

    def check_baseline(self, period, tag):
        means = {}
        for agent_id in {rating.agent_id for rating in self.ratings}:
            if tagged := [rating for rating in self.scores(period, agent_id) if tag in (rating.tag1, rating.tag2)]:
                means[agent_id] = mean(values(tagged))
        if (own := means.get(self.chain.agent_id)) is None:
            assert self.chain.refusal("compareToBaseline", period=period, category=tag)[:2] == (
                422,
                "INSUFFICIENT_DATA",
            )
            return
        cuts = quantiles(means.values(), n=100, method="inclusive") if len(means) > 1 else [own] * 99
        assert self.chain.ask("compareToBaseline", period=period, category=tag)["comparison"] == {
            "agentScore": tenths(own),
            "categoryP25": tenths(cuts[24]),
            "categoryMedian": tenths(cuts[49]),
            "categoryP75": tenths(cuts[74]),
            "categoryP90": tenths(cuts[89]),
            "percentile": tenths(100 * mean(other < own for other in means.values())),
            "rank": 1 + sum(other > own for other in means.values()),
            "totalInCategory": len(means),
        }


def values(ratings):
    return [rating.value / 10**rating.value_decimals for rating in ratings]


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def bucket(rating, granularity):
    start = datetime.fromtimestamp(rating.timestamp, UTC).replace(minute=0, second=0)
    if granularity != "hour":
        start = start.replace(hour=0) - timedelta(days=start.weekday() if granularity == "week" else 0)
    return int(start.timestamp())


@settings(max_examples=30, suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 10**6))
def test_tiers_1_and_2_agree_with_a_plain_recomputation(project, seed):
    random, chain = Random(seed), Chain(project)
    ratings, revoked = messy_history(chain, random)
    revocations = [Revocation(agent_id=r.agent_id, client=r.client, feedback_index=r.feedback_index) for r in revoked]
    chain.store(*ratings, *revocations)
    expected = Recomputation(chain, ratings, revoked)
    for period in random.sample(sorted(DAYS), 2):
        expected.check_summary(period)
        for metric in ("averageScore", "feedbackCount", "clientCount"):
            expected.check_trend(period, random.choice(("hour", "day", "week")), metric)
        expected.check_clients(period, random.choice((1, 3)))
        expected.check_baseline(period, random.choice(("trade", "defi")))


def test_a_thousand_perfect_scores_from_one_client_barely_move_the_robust_score(chain):
    chain.store_scores(
        score._replace(value=score.value - 40) for score in steady(Random(1), 200, days=29, now=chain.now)
    )
    before = chain.ask("getReputationSummary")["metrics"]
    chain.store(*(chain.rating(HOSTILE, 100) for _ in range(1000)))
    after = chain.ask("getReputationSummary")["metrics"]
    assert after["averageScore"] - before["averageScore"] > 45
    assert 0 <= after["robustScore"] - before["robustScore"] < 0.5


def test_a_trend_that_starts_at_zero_has_a_direction_but_no_percentage(chain):
    chain.store(chain.rating(1, 0, 3 * DAY), chain.rating(2, 60))
    assert chain.ask("getReputationTrend")["trend"] == {"direction": "up", "changePercent": None, "movingAverage7d": 30}


def test_the_baseline_names_what_an_agent_does_best_and_worst(chain):
    others = [chain.rating(1, 40 + n, agent_id=chain.id + n, tag1="swap") for n in range(1, 10) for _ in range(3)]
    chain.store(*others, chain.rating(1, 95, tag2="swap"))
    answer = chain.ask("compareToBaseline", category="swap")
    assert "Average score (top 10%)" in answer["strengths"]
    assert answer["improvements"] == ["Client retention (below median)", "Rating volume (below median)"]


def test_a_risk_clients_trend_follows_its_scores(chain):
    chain.store(*(chain.rating(1, value, (5 - n) * DAY) for n, value in enumerate((60, 50, 20, 10))))
    assert [client["recentTrend"] for client in chain.ask("getClientAnalysis")["riskClients"]] == ["declining"]
