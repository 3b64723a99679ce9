"""The filters that lists, counts, streams and bulk changes share."""

from functools import lru_cache
from typing import Annotated

from domain.calls import health
from domain.common.inputs import Choice, Input
from domain.feedback import filters
from domain.issues import models
from schema.common.declare import argument
from schema.common.models import InputObject, derived_from

FILTERS: tuple[type[Input], ...] = (filters.FeedbackFilter, models.IssueFilter, health.CallFilter)
_CHOICE_LISTS = frozenset({"status", "severity", "category"})


@derived_from(filters.FeedbackFilter)
class FeedbackFilter(InputObject):
    pass


@derived_from(models.IssueFilter)
class IssueFilter(InputObject):
    pass


@derived_from(health.CallFilter)
class CallFilter(InputObject):
    pass


Filter = Annotated[FeedbackFilter | None, argument("Only the reports that match. Without it, all of them.")]


def read_filter(given: FeedbackFilter | None) -> filters.FeedbackFilter:
    if not given:
        return filters.EVERYTHING
    if given.keys() <= _CHOICE_LISTS:
        return _by_choices(**{name: frozenset(choices) for name, choices in given.items() if choices is not None})
    return filters.FeedbackFilter.parse(given)


@lru_cache(maxsize=256)
def _by_choices(**given: frozenset[Choice]) -> filters.FeedbackFilter:
    """These filters are few and the most used, so requests share them, with all that has been derived from them."""
    return filters.FeedbackFilter.parse({name: sorted(choices) for name, choices in given.items()})
