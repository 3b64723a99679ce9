from random import Random

import pytest

from domain.reputation.analysis.forecast import forecast
from domain.reputation.analysis.report import write_report
from domain.reputation.arguments import ReportQuery
from domain.reputation.periods import DAY
from domain.reputation.scores import Score
from tests.reputation.histories import AGENT, HOSTILE, NONE_EXCLUDED, NOW, first_rated, in_order, lowered, steady


def report(scores, responses=(), **arguments):
    query = ReportQuery.parse({"agentId": 7, "period": "90d", **arguments})
    return write_report(AGENT, query, in_order(scores), first_rated(scores), responses, NONE_EXCLUDED, NOW).report


def test_a_steady_agent_has_no_concerns():
    body = report(steady(Random(1), 400))
    metrics = body.key_metrics
    assert (metrics.overall_health, metrics.risk_level, metrics.growth_trajectory) == ("good", "low", "stable")
    assert body.analysis.concerns == body.recommendations == []


def test_a_weak_tag_is_the_first_concern_and_its_impact_is_what_mending_it_would_add():
    scores = [score._replace(value=60 if score.tag1 == "swap" else 90) for score in steady(Random(2), 400)]
    body = report(scores)
    assert (body.analysis.concerns[0].area, body.analysis.concerns[0].score) == ('Work tagged "swap"', 60)
    gain = 90 - sum(score.value for score in scores) / len(scores)
    assert body.recommendations[0].expected_impact.startswith(f"+{gain:.1f} points")
    assert body.recommendations[0].priority == "high"
    assert report(scores, includeRecommendations=False).recommendations == []


def test_a_flood_of_high_scores_does_not_improve_health():
    poor = lowered(steady(Random(3), 100), 45, lambda score: True)
    body = report(poor + [Score(HOSTILE, 100, NOW - DAY - n, "trade", "") for n in range(1000)], format="detailed")
    assert body.key_metrics.average_score > 90
    assert (body.key_metrics.overall_health, body.key_metrics.risk_level) == ("poor", "high")
    areas = [concern.area for concern in body.analysis.concerns]
    assert areas == ["A flood from one client", "Client satisfaction", "Breadth of clients"]
    assert body.analysis.strengths == []


def test_one_hostile_client_among_regulars_is_named_rather_than_its_tag():
    random = Random(5)
    regulars = [Score(f"client {n % 60}", random.randint(75, 100), NOW - DAY - n * 900, "swap", "") for n in range(300)]
    hostile = [Score(HOSTILE, random.randint(0, 20), NOW - DAY + n, "trade", "") for n in range(40)]
    body = report(regulars[::-1] + hostile, format="detailed")
    assert [concern.area for concern in body.analysis.concerns] == ["A flood from one client"]


def test_the_format_sets_how_many_findings_are_shown():
    scores = lowered(steady(Random(4), 900), 25, lambda score: score.tag1 == "swap")
    scores = lowered(scores, 25, lambda score: score.timestamp > NOW - 30 * DAY)
    bodies = [report(scores, [0, 100], format=name) for name in ("executive", "summary", "detailed")]
    assert [len(body.analysis.concerns) for body in bodies] == [1, 3, 4]
    assert bodies[0].key_metrics.growth_trajectory == "negative"


def wandering(random, step, days):
    level, scores = 50, []
    for age in reversed(range(days)):
        level = min(max(level + random.gauss(0, step), 0), 100)
        scores.append(Score(HOSTILE, level, NOW - age * DAY, "", ""))
    return scores


def test_a_forecast_with_no_past_to_test_on_has_no_confidence():
    result = forecast(steady(Random(5), 200, days=20), NOW)
    assert (result.confidence, result.backtests, result.mean_error) == (0, 0, None)


@pytest.mark.parametrize("step", [0.3, 1.5, 5])
def test_confidence_is_about_how_often_the_forecast_comes_true(step):
    claimed, came_true = [], []
    for seed in range(80):
        scores = wandering(Random(seed), step, 400)
        result = forecast(scores[:-30], NOW - 30 * DAY)
        claimed.append(result.confidence)
        came_true.append(abs(result.predicted_score - sum(score.value for score in scores[-30:]) / 30) <= 5)
    assert sum(claimed) / 80 == pytest.approx(sum(came_true) / 80, abs=0.12)
