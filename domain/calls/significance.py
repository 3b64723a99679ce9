"""Tests of whether two error rates, or two distributions of durations, differ."""

from collections.abc import Mapping
from math import exp, lgamma, log, pi

from domain.calls.health import Totals
from domain.calls.histogram import count_slower, percentile

SIGNIFICANCE = 0.05
# Over millions of calls, any shift in the mix of traffic is significant. A smaller change in the odds is not reported.
MIN_ODDS_RATIO = 1.2
# A tool is much slower when one of these percentiles has grown by both the factor and the milliseconds.
_JUDGED_PERCENTILES = (50, 95)
_SLOWER_FACTOR, _SLOWER_MS = 2, 50


def as_evidence(totals: Totals) -> Totals:
    """Return the unsampled calls and errors that would give the same error rate just as precisely.

    A span that stands for ten calls is still one observation. The counts are divided by the design effect, which is
    the factor by which sampling has widened the variance of the rate.
    """
    if not totals.calls_variance:
        return totals
    # The mean weight of each kind of call. A kind that was never seen is taken to be sampled like the other.
    overall, others = 1 + totals.calls_variance / totals.calls, totals.calls - totals.errors
    of_errors = 1 + totals.errors_variance / totals.errors if totals.errors else overall
    of_others = 1 + (totals.calls_variance - totals.errors_variance) / others if others else overall
    effect = (of_errors * others + of_others * totals.errors) / totals.calls
    return Totals(round(totals.calls / effect), round(totals.errors / effect))


def is_notably_higher(one: Totals, other: Totals) -> bool:
    """Return whether the odds of an error in `one` exceed those in `other` by more than `MIN_ODDS_RATIO`."""
    return one.errors * (other.calls - other.errors) > MIN_ODDS_RATIO * other.errors * (one.calls - one.errors)


def fisher_p_value(higher: Totals, lower: Totals) -> float:
    """Return the one-sided p-value of Fisher's exact test: the chance that `higher` has this many errors or more."""
    errors = higher.errors + lower.errors
    log_all = _log_choose(higher.calls + lower.calls, errors)
    total = 0.0
    for count in range(higher.errors, min(errors, higher.calls) + 1):
        term = exp(_log_choose(higher.calls, count) + _log_choose(lower.calls, errors - count) - log_all)
        total += term
        # Beyond the mode the terms only shrink.
        if term <= total * 1e-9:
            break
    return total


def holm(p_values: Mapping[str, float]) -> set[str]:
    """Return the significant keys by Holm's method, which bounds the chance of any false one by `SIGNIFICANCE`."""
    significant: set[str] = set()
    for key in sorted(p_values, key=p_values.__getitem__):
        if p_values[key] * (len(p_values) - len(significant)) > SIGNIFICANCE:
            break
        significant.add(key)
    return significant


def is_worse_at_any_time(base: Totals, head: Totals, tests: int) -> bool:
    """Test for a higher error rate in a way that may be repeated after every call, as one of `tests` such tests.

    The statistic is the likelihood of two rates, each averaged over Jeffreys' prior, divided by the highest likelihood
    of one shared rate. If the rates are equal it never exceeds a martingale of mean 1, so by Ville's inequality the
    chance that it ever reaches 1/alpha is at most alpha.
    """
    base, head = as_evidence(base), as_evidence(head)
    calls, errors = base.calls + head.calls, base.errors + head.errors
    shared = sum(count * log(count / calls) for count in (errors, calls - errors) if count)
    return is_notably_higher(head, base) and _log_mixture(base) + _log_mixture(head) - shared >= log(
        tests / SIGNIFICANCE
    )


def is_much_slower(base: Totals, head: Totals, tests: int) -> bool:
    """Test for a much higher percentile. This too may be repeated after every call, as one of `tests` such tests."""
    for percent in _JUDGED_PERCENTILES:
        # Failures are often instant, and a release that mends them would otherwise look slower.
        usual = percentile(base.durations, percent, skipped=base.errors)
        if usual is None:
            return False
        limit = max(usual * _SLOWER_FACTOR, usual + _SLOWER_MS)
        before, after = _slow_as_errors(base, limit), _slow_as_errors(head, limit)
        is_past_limit = after.errors * 100 > after.calls * (100 - percent)
        if is_past_limit and is_worse_at_any_time(before, after, tests * len(_JUDGED_PERCENTILES)):
            return True
    return False


def _slow_as_errors(totals: Totals, limit_ms: float) -> Totals:
    """The histogram has no weights, so slow calls are taken to be sampled like the rest."""
    slow = count_slower(totals.durations, limit_ms)
    slow_variance = totals.calls_variance * slow // max(totals.calls, 1)
    return Totals(totals.calls, slow, calls_variance=totals.calls_variance, errors_variance=slow_variance)


def _log_mixture(totals: Totals) -> float:
    return lgamma(totals.errors + 0.5) + lgamma(totals.calls - totals.errors + 0.5) - lgamma(totals.calls + 1) - log(pi)


def _log_choose(count: int, chosen: int) -> float:
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)
