"""Forecasts next month's mean score, and back-tests the method on the agent's history to get a confidence."""

from collections.abc import Sequence
from itertools import accumulate

from domain.reputation.periods import DAY
from domain.reputation.results import Ratio, Result, Tenths, about
from domain.reputation.scores import Score

HISTORY_DAYS = 730
_HORIZON_DAYS = 30
# The forecast is the mean over one of these numbers of days. The first is used until another has done better.
_WINDOWS = (30, 7, 90)
_DAYS_BETWEEN_TRIALS = 7
_TOLERANCE = 5


class ScoreForecast(Result):
    """A forecast of the mean score, and its record in a back-test."""

    predicted_score: Tenths = about("The mean score expected.")
    confidence: Ratio = about("Back-tests that came within 5 points, over the back-tests plus one; 0 with none.")
    backtests: int = about("How many past forecasts were checked.")
    mean_error: Tenths | None = about("By how many points they missed, on average.")
    window_days: int = about("The forecast is the mean over this many days, up to the last score.")


class _History:
    """Prefix sums that give the mean over any range of days, counted back from now."""

    def __init__(self, scores: Sequence[Score], now: int) -> None:
        ages = [max(now - score.timestamp, 0) // DAY for score in scores]
        self.days = max(ages) + 1
        self._counts, totals = [0] * self.days, [0.0] * self.days
        for age, score in zip(ages, scores, strict=True):
            self._counts[age] += 1
            totals[age] += score.value
        self._count_within, self._total_within = [0, *accumulate(self._counts)], [0, *accumulate(totals)]

    def mean(self, nearest: int, days: int) -> float | None:
        furthest = min(nearest + days, self.days)
        count = self._count_within[furthest] - self._count_within[nearest]
        return (self._total_within[furthest] - self._total_within[nearest]) / count if count else None

    def predict(self, age: int, window: int) -> float:
        """Return the forecast that would have been made `age` days ago."""
        last_scored = next(day for day in range(age, self.days) if self._counts[day])
        predicted = self.mean(last_scored, window)
        assert predicted is not None
        return predicted


def forecast(scores: Sequence[Score], now: int) -> ScoreForecast:
    """Back-test week by week. Each trial chooses its window using only the outcomes known at that time."""
    history = _History(scores, now)
    errors_by_age = {
        age: {window: abs(history.predict(age, window) - outcome) for window in _WINDOWS}
        for age in range(_HORIZON_DAYS, min(history.days, HISTORY_DAYS), _DAYS_BETWEEN_TRIALS)
        if (outcome := history.mean(age - _HORIZON_DAYS, _HORIZON_DAYS)) is not None
    }

    def best_window(age: int) -> int:
        known = [errors for then, errors in errors_by_age.items() if then - _HORIZON_DAYS >= age]
        return min(_WINDOWS, key=lambda window: round(sum(errors[window] for errors in known), 6))

    misses = [errors[best_window(age)] for age, errors in errors_by_age.items()]
    return ScoreForecast(
        predicted_score=history.predict(0, best_window(0)),
        confidence=sum(miss <= _TOLERANCE for miss in misses) / (len(misses) + 1),
        backtests=len(misses),
        mean_error=sum(misses) / len(misses) if misses else None,
        window_days=best_window(0),
    )
