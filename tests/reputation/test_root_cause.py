from random import Random

import pytest

from domain.reputation.analysis.root_cause import find_root_causes
from domain.reputation.arguments import RootCauseQuery
from domain.reputation.periods import DAY, date_text
from domain.reputation.scores import Score
from tests.reputation.histories import (
    AGENT,
    HOSTILE,
    NONE_EXCLUDED,
    NOW,
    SHAPES,
    address,
    first_rated,
    in_order,
    lowered,
    steady,
)

START = NOW - 30 * DAY
BAD_DAY = (NOW - 11 * DAY) // DAY * DAY


def analyse(scores, threshold=0, rejections=()):
    earlier = [score for score in in_order(scores) if START - 30 * DAY <= score.timestamp < START]
    later = [score for score in in_order(scores) if score.timestamp >= START]
    query = RootCauseQuery.parse({"agentId": 7, "threshold": threshold})
    return find_root_causes(AGENT, query, (earlier, later), first_rated(scores), rejections, NONE_EXCLUDED, NOW)


def causes(result):
    return [result.analysis.primary_cause, *result.analysis.secondary_causes] if result.analysis.primary_cause else []


def bad_tag(random, scores):
    return lowered(scores, 45, lambda score: score.tag1 == "swap" and score.timestamp >= START), "tag", "swap"


def hostile_client(random, scores):
    attack = [score._replace(client=HOSTILE, value=random.randint(0, 20)) for score in steady(random, 25, days=30)]
    return scores + attack, "client", HOSTILE


def hostile_burst(random, scores):
    return scores + [Score(HOSTILE, 5, BAD_DAY + second, "swap", "") for second in range(25)], "client", HOSTILE


def bad_day(random, scores):
    rush = [score._replace(timestamp=BAD_DAY + random.randrange(DAY)) for score in steady(random, 20)]
    return lowered(scores + rush, 55, lambda score: 0 <= score.timestamp - BAD_DAY < DAY), "time", date_text(BAD_DAY)


def unhappy_newcomers(random, scores):
    arrivals = [score._replace(client=address(1000 + n)) for n, score in enumerate(steady(random, 60, days=30))]
    regulars = [Score(address(n), 80, NOW - 200 * DAY, "", "") for n in range(40)]
    return scores + regulars + lowered(arrivals, 40, lambda score: True), "segment", "new"


def everything(random, scores):
    return lowered(scores, 20, lambda score: score.timestamp >= START), "general", None


@pytest.mark.parametrize("plant", [bad_tag, hostile_client, hostile_burst, bad_day, unhappy_newcomers, everything])
def test_a_planted_cause_comes_first(plant):
    for seed in range(15):
        random = Random(seed)
        scores, kind, subject = plant(random, steady(random, random.choice((150, 400))))
        first = analyse(scores).analysis.primary_cause
        assert (first.kind, first.subject) == (kind, subject), seed
        assert first.contribution > 0.6


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_noise_seldom_yields_a_cause(shape):
    results = [analyse(steady(Random(seed), (30, 100, 400)[seed % 3], shape=shape)) for seed in range(90)]
    falls = [result for result in results if result.score_change < 0]
    assert len(falls) > 25
    assert sum(bool(causes(result)) for result in falls) <= 1


def test_a_tag_that_was_always_low_is_not_blamed():
    random = Random(1)
    scores = lowered(steady(random, 600), 50, lambda score: score.tag1 == "bridge")
    scores, _, _ = hostile_client(random, scores)
    assert [cause.subject for cause in causes(analyse(scores))] == [HOSTILE]


def test_more_of_a_low_tag_is_distinguished_from_a_tag_that_fell():
    random = Random(2)
    extra = [score._replace(tag1="bridge") for score in steady(random, 200, days=30)]
    scores = lowered(steady(random, 600) + extra, 50, lambda score: score.tag1 == "bridge")
    assert analyse(scores).analysis.primary_cause.factor == 'More low scores tagged "bridge"'
    fallen, _, _ = bad_tag(random, steady(random, 600))
    assert analyse(fallen).analysis.primary_cause.factor == 'Lower scores tagged "swap"'


def test_a_happy_client_that_left_is_found():
    random = Random(3)
    fan = [score._replace(client=HOSTILE, value=100) for score in steady(random, 150, days=29, now=START)]
    result = analyse(lowered(steady(random, 300), 25, lambda score: True) + fan)
    assert result.analysis.primary_cause.factor == f'Fewer high scores from client "{HOSTILE}"'


def test_a_client_that_gave_every_score_of_the_period_is_named():
    scores = steady(Random(4), 50, days=29, now=START) + [Score(HOSTILE, 5, BAD_DAY + n, "", "") for n in range(20)]
    assert analyse(scores).analysis.primary_cause.subject == HOSTILE


def test_two_causes_are_measured_exactly_and_add_up():
    def period(end, swap):
        tags = ["swap"] * 20 + ["trade"] * 60
        return [
            Score(address(n), swap if tag == "swap" else 90, end - (n * 7 % 29 + 1) * DAY, tag, "")
            for n, tag in enumerate(tags)
        ]

    attack = [Score(HOSTILE, 10, NOW - (n + 1) * DAY, "trade", "") for n in range(20)]
    result = analyse(period(START, 90) + period(NOW, 50) + attack, threshold=-10)
    assert result.score_change == -24
    found = [(cause.subject, cause.points, cause.contribution) for cause in causes(result)]
    assert found == [(HOSTILE, -16, 0.67), ("swap", -8, 0.33)]
    assert result.analysis.unexplained == 0


def test_contributions_add_up_whatever_is_planted():
    for seed in range(20):
        random = Random(seed)
        scores = steady(random, 300)
        for plant in random.sample([bad_tag, hostile_client, bad_day, everything], 2):
            scores, _, _ = plant(random, scores)
        result = analyse(scores)
        contributions = [cause.contribution for cause in causes(result)]
        assert min(result.analysis.unexplained, *contributions) >= 0
        assert sum(contributions) + result.analysis.unexplained == pytest.approx(1)


def test_above_the_threshold_no_cause_is_sought():
    random = Random(5)
    scores, _, _ = bad_tag(random, steady(random, 400))
    change = analyse(scores).score_change
    assert causes(analyse(scores, threshold=change))
    above = analyse(scores, threshold=change - 0.1).analysis
    assert (above.primary_cause, above.secondary_causes, above.timeline, above.recommendations) == (None, [], [], [])


def test_the_timeline_dates_the_fall_the_recovery_and_rejections():
    random = Random(6)
    scores, _, _ = bad_day(random, steady(random, 600))
    timeline = {entry.event: entry.date for entry in analyse(scores, rejections=[BAD_DAY + 5]).analysis.timeline}
    assert timeline == {
        "Score decline began": date_text(BAD_DAY),
        "The day that cost most": date_text(BAD_DAY),
        "1 validation rejected": date_text(BAD_DAY),
        "Scores recovered": date_text(BAD_DAY + DAY),
    }
