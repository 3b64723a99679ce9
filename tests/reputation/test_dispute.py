from random import Random

import pytest

from domain.reputation.analysis.dispute import analyse_dispute
from domain.reputation.analysis.explanations import OtherAgentScore
from domain.reputation.arguments import DisputeQuery
from domain.reputation.periods import DAY
from domain.reputation.scores import Score
from tests.reputation.histories import AGENT, HOSTILE, NOW, address, lowered, steady

DISPUTED = Score(HOSTILE, 10, NOW - 10 * DAY, "swap", "")
USUAL = steady(Random(1), 300)


def analyse(others, elsewhere=(), disputed=DISPUTED, **arguments):
    query = DisputeQuery.parse({"agentId": 7, "feedbackIndex": 1, **arguments})
    findings = analyse_dispute(AGENT, query, disputed, [*others, disputed], elsewhere, disputed.timestamp, NOW).analysis
    assert sum(cause.likelihood for cause in findings.possible_causes) == pytest.approx(1)
    return findings


def outage(clients):
    return [Score(address(500 + client), 15, DISPUTED.timestamp + 60 * n, "", "") for n, client in enumerate(clients)]


def test_an_outage_that_others_met_is_not_worth_disputing():
    findings = analyse(USUAL + outage(range(8)))
    assert findings.possible_causes[0].kind == "incident"
    assert findings.dispute_viability.score < 0.1
    assert findings.context.similar_cases == 8


def test_one_client_flooding_the_hour_counts_once():
    many, one = analyse(USUAL + outage(range(8))), analyse(USUAL + outage([0] * 50))
    assert one.dispute_viability.score > many.dispute_viability.score


def test_a_weak_tag_is_not_worth_disputing():
    findings = analyse(lowered(USUAL, 65, lambda score: score.tag1 == "swap"))
    assert findings.possible_causes[0].kind == "tag"
    assert findings.dispute_viability.score < 0.3


def test_a_client_that_marks_everyone_down_is_worth_disputing():
    findings = analyse(USUAL, [OtherAgentScore(given=10, from_others=85)] * 6)
    assert findings.possible_causes[0].kind == "harshClient"
    assert findings.dispute_viability.score > 0.9


def test_a_client_that_agrees_with_others_about_bad_agents_is_not_harsh():
    findings = analyse(USUAL, [OtherAgentScore(given=10, from_others=15)] * 6)
    assert [cause.kind for cause in findings.possible_causes] == ["ordinary"]
    assert findings.dispute_viability.score == pytest.approx(0.5, abs=0.05)


def test_a_client_with_a_grievance_is_told_apart():
    findings = analyse(USUAL + [DISPUTED._replace(timestamp=DISPUTED.timestamp + n * DAY) for n in range(1, 7)])
    assert findings.possible_causes[0].kind == "grievance"
    assert "6 other scores" in findings.context.client_history


def test_likelihoods_move_with_the_evidence():
    likelihoods = [analyse(USUAL + outage(range(count))).possible_causes[0].likelihood for count in (2, 5, 20)]
    assert likelihoods == sorted(set(likelihoods))


@pytest.mark.parametrize(("others", "score"), [(USUAL, 99), ([], 10)])
def test_nothing_is_disputed_without_a_shortfall(others, score):
    assert analyse(others, disputed=DISPUTED._replace(value=score)).dispute_viability.score == 0


def test_context_compares_with_the_week_before_and_can_be_left_out():
    week = [Score(address(n), 70, DISPUTED.timestamp - n * DAY, "", "") for n in range(1, 8)]
    context = analyse([*week, Score(address(9), 100, DISPUTED.timestamp - 8 * DAY, "", "")]).context
    assert context.period_comparison == "Score 60.0 points below the 7-day average of 70.0"
    assert context.client_history == "First interaction with this client"
    assert len(context.surrounding_feedbacks) == 8
    assert analyse(week, includeContext=False).context is None
