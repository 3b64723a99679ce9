"""The report filter that lists, summaries, streams and bulk updates share."""

from datetime import datetime
from functools import lru_cache
from typing import Annotated

import strawberry

from domain.common.filters import MAX_EXCLUSIONS, MAX_TOOL_NAMES
from domain.common.inputs import Choice
from domain.feedback import filters
from domain.feedback.models import Category, Severity, Status
from schema.common.declare import InputObject, argument, input_type, optional
from schema.common.scalars import JSON

_CHOICE_LISTS = frozenset({"status", "severity", "category"})


@input_type("The reports that `not` leaves out: those that match every field given.")
class FeedbackCriteria(InputObject):
    status: list[Status] | None = optional("Any of these statuses. In a stream: before or after the change.")
    severity: list[Severity] | None = optional("Any of these severities.")
    min_severity: Severity | None = optional("This severity or a higher one.")
    category: list[Category] | None = optional("Any of these categories.")
    ticker: str | None = optional("This ticker, whatever the letter case.")
    portfolio_name: str | None = optional("This portfolio.")
    session_id: str | None = optional("This session.")
    tool_name: str | None = optional("This tool.")
    tool_names: list[str] | None = optional(f"Any of these tools: {MAX_TOOL_NAMES} at most.")
    client_type: str | None = optional("This client.")
    release: str | None = optional("This release.")
    context: JSON | None = optional("Reports whose context contains this object.")
    issue_id: strawberry.ID | None = optional("The reports of this issue.")
    key_id: strawberry.ID | None = optional("The reports sent with this key, by its id.")
    search: str | None = optional(
        "Words of the description or the problem summary, in any letter case, with or without accents. Takes quotes, "
        "`or`, `-word` and `prefix*`. `SEMI` finds `SEMI.AU`, and `timeout` finds `ReadTimeoutError`."
    )
    since: datetime | None = optional("Received at or after this time.")
    before: datetime | None = optional("Received before this time.")


@input_type("Fields are ANDed; the values of a list are ORed. A blank value is ignored, and an empty list is refused.")
class FeedbackFilter(FeedbackCriteria):
    not_: list[FeedbackCriteria] | None = strawberry.field(
        name="not",
        default=strawberry.UNSET,
        description=f"Leave out the reports that match any of these: one object, or up to {MAX_EXCLUSIONS}.",
    )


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
