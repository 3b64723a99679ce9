"""Seeded simulations of the tests behind verdicts and alerts."""

from datetime import UTC, datetime, timedelta
from math import ceil, comb, log
from random import Random

import pytest

from domain.calls.health import Totals
from domain.calls.histogram import DIGITS, GROWTH, MIN_DURATION_MS
from domain.calls.releases import SeenRelease, ToolChange, error_changes, newest_first
from domain.calls.significance import fisher_p_value, is_much_slower, is_worse_at_any_time

TRIALS = 400


def draw(random, calls, rate):
    return Totals(calls, sum(random.random() < rate for _ in range(calls)))


@pytest.mark.parametrize(("higher", "lower"), [((10, 7), (12, 2)), ((500, 50), (500, 10)), ((3, 3), (900, 0))])
def test_the_p_value_is_the_hypergeometric_tail(higher, lower):
    errors = higher[1] + lower[1]
    ways = sum(comb(higher[0], count) * comb(lower[0], errors - count) for count in range(higher[1], errors + 1))
    assert fisher_p_value(Totals(*higher), Totals(*lower)) == pytest.approx(ways / comb(higher[0] + lower[0], errors))


@pytest.mark.parametrize(
    ("tools", "sizes", "rate"), [(1, (500, 500), 0.02), (1, (2000, 50), 0.1), (1, (30, 30), 0.5), (12, (150, 150), 0.1)]
)
def test_equal_releases_are_called_different_at_most_5_percent_of_the_time(tools, sizes, rate):
    random = Random(1)
    releases = ([{tool: draw(random, size, rate) for tool in range(tools)} for size in sizes] for _ in range(TRIALS))
    assert sum(bool(error_changes(base, head)) for base, head in releases) <= 0.05 * TRIALS


@pytest.mark.parametrize("other_tools", [0, 50])
def test_a_rise_from_2_to_10_percent_over_500_calls_is_found_90_percent_of_the_time(other_tools):
    random, steady = Random(2), dict.fromkeys(range(other_tools), Totals(500, 10))
    pairs = ([steady | {"a": draw(random, 500, rate)} for rate in (0.02, 0.1)] for _ in range(TRIALS))
    assert sum(error_changes(base, head) == {"a": ToolChange.MORE_ERRORS} for base, head in pairs) >= 0.9 * TRIALS


def test_a_slight_change_over_very_many_calls_is_no_clear_change():
    assert error_changes({"a": Totals(10**9, 2 * 10**7)}, {"a": Totals(10**9, 21 * 10**6)}) == {}
    assert error_changes({"a": Totals(10**9, 2 * 10**7)}, {"a": Totals(10**9, 3 * 10**7)}) == {
        "a": ToolChange.MORE_ERRORS
    }


def timed(random, calls, median_ms, spread):
    durations = (median_ms * random.lognormvariate(0, spread) for _ in range(calls))
    buckets = (max(ceil(log(each / MIN_DURATION_MS, GROWTH)), 0) for each in durations)
    return Totals(calls, durations=str(sum(10 ** (DIGITS * bucket) for bucket in buckets)))


@pytest.mark.parametrize(("sizes", "spread"), [((5, 300), 2), ((30, 30), 3), ((300, 300), 1.5)])
def test_equal_durations_are_hardly_ever_called_slower(sizes, spread):
    random = Random(4)
    pairs = ([timed(random, size, 300, spread) for size in sizes] for _ in range(TRIALS // 2))
    assert sum(is_much_slower(base, head, tests=1) for base, head in pairs) <= 0.005 * TRIALS


def test_four_times_the_duration_over_100_calls_is_found_90_percent_of_the_time():
    random = Random(5)
    assert sum(is_much_slower(timed(random, 100, 80, 1), timed(random, 100, 320, 1), 10) for _ in range(100)) >= 90


def alerts(random, base_rate, head_rate, looks):
    """Whether any of the looks, one after every 10 calls, raises an alert."""
    base, head = draw(random, 1000, base_rate), Totals()
    for _ in range(looks):
        head = Totals(head.calls + 10, head.errors + draw(random, 10, head_rate).errors)
        if is_worse_at_any_time(base, head, tests=1):
            return True
    return False


def test_looking_again_and_again_raises_few_false_alerts_and_finds_a_rise():
    random = Random(3)
    assert sum(alerts(random, 0.05, 0.05, looks=300) for _ in range(TRIALS)) <= 0.05 * TRIALS
    assert sum(alerts(random, 0.02, 0.1, looks=50) for _ in range(TRIALS)) >= 0.9 * TRIALS


@pytest.mark.parametrize(
    ("seen", "expected"), [(["1.10", "1.9", "1.11"], ["1.11", "1.10", "1.9"]), (["blue", "amber"], ["amber", "blue"])]
)
def test_releases_are_ordered_by_version_or_else_by_first_call(seen, expected):
    now = datetime.now(UTC)
    releases = [SeenRelease(now + timedelta(hours=index), now, name) for index, name in enumerate(seen)]
    assert [release.name for release in newest_first(releases)] == expected
