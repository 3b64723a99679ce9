"""Sampled spans are weighted, their figures are marked, and no verdict takes a weight for evidence."""

from random import Random

import pytest

from domain.calls.health import Totals
from domain.calls.releases import ToolChange, error_changes
from domain.calls.sampling import sampling_rate
from domain.calls.significance import is_worse_at_any_time
from tests.calls.spans import export, failed, span

TENTH = "ot=th:e666"
HEALTH = "{ toolHealth { toolName calls errors p95Ms estimated } }"


@pytest.mark.parametrize(
    ("state", "rate"),
    [
        ("ot=th:8", 0.5),
        ("congo=t61, ot=rv:6e6d1a75832a2f;th:fd70a ,b=c", 0.01),
        ("ot=p:3;r:10", 0.125),
        ("sentry.sample_rand=0.1,sentry.sample_rate=0.25", 0.25),
        *(
            (each, 1)
            for each in ("ot=th:0", "ot=th:xyz", "not=th:8", "ot=rv:8,th:8", "ot=th:ffffffffffffff", "ot=p:63")
        ),
    ],
)
def test_the_rate_that_a_trace_state_gives(state, rate):
    assert sampling_rate(state) == pytest.approx(rate, rel=1e-4)


def test_keeping_every_error_and_a_tenth_of_the_rest_gives_the_true_rate(project):
    spans = [span(traceState=TENTH) for _ in range(99)] + [failed(traceState="ot=th:0", seconds=5) for _ in range(10)]
    export(project, spans + [span("quarter_dropped", traceState="ot=th:4") for _ in range(300)] + [span("exact")])
    tools = {tool.pop("toolName"): tool for tool in project.graphql(HEALTH)["toolHealth"]}
    usual = pytest.approx(20, rel=0.08)
    assert tools == {
        "buy": {"calls": pytest.approx(1000, abs=1), "errors": 10, "p95Ms": usual, "estimated": True},
        "quarter_dropped": {"calls": pytest.approx(400, abs=1), "errors": 0, "p95Ms": usual, "estimated": True},
        "exact": {"calls": 1, "errors": 0, "p95Ms": usual, "estimated": False},
    }


def test_two_heavy_spans_make_no_verdict(project):
    hundredth = {"traceState": "ot=th:fd70a"}
    for release, errors in {"1": 0, "2": 2}.items():
        spans = [(failed if n < errors else span)(**hundredth, seconds=9 if n < errors else 0.02) for n in range(20)]
        export(project, spans, resource={"service.version": release})
    query = '{ compareReleases(base: "1", head: "2") { verdict head { errorRate } } }'
    expected = {"verdict": "NO_CLEAR_CHANGE", "head": {"errorRate": pytest.approx(0.1, abs=0.01)}}
    assert project.graphql(query)["compareReleases"] == [expected]


def sampled(random, calls, rate, error_weight, other_weight):
    errors = sum(random.random() < rate for _ in range(calls))
    kept = [
        weight * sum(random.random() * weight < 1 for _ in range(count))
        for count, weight in ((errors, error_weight), (calls - errors, other_weight))
    ]
    variances = kept[0] * (error_weight - 1), kept[1] * (other_weight - 1)
    return Totals(sum(kept), kept[0], calls_variance=sum(variances), errors_variance=variances[0])


@pytest.mark.parametrize("weights", [(10, 10), (1, 20), (20, 1)])
def test_equal_sampled_releases_are_called_different_at_most_5_percent_of_the_time(weights):
    random = Random(1)
    pairs = [[sampled(random, 2000, 0.05, *weights) for _ in "ab"] for _ in range(200)]
    assert sum(bool(error_changes({"a": base}, {"a": head})) for base, head in pairs) <= 10
    assert sum(is_worse_at_any_time(base, head, tests=1) for base, head in pairs) <= 2


def test_errors_that_are_all_kept_still_show_a_rise():
    random = Random(2)
    pairs = ([{"a": sampled(random, 2000, rate, 1, 10)} for rate in (0.01, 0.04)] for _ in range(100))
    assert sum(error_changes(base, head) == {"a": ToolChange.MORE_ERRORS} for base, head in pairs) >= 90
