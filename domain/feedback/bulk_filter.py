"""The filter of a change to many reports. A dropped criterion would change more reports than were meant."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator

from domain.common.errors import InvalidInput
from domain.common.inputs import decode_if_json
from domain.feedback.filters import FeedbackFilter


def _parse_strictly(given: object) -> object:
    # Some clients send an object as a JSON string.
    if not isinstance(criteria := decode_if_json(given), Mapping):
        return given
    names = set(map(FeedbackFilter.field_named, criteria))
    if None in names:
        raise InvalidInput(f"filter takes only: {', '.join(FeedbackFilter.model_fields)}.", "filter")
    filter = FeedbackFilter.parse(criteria)
    if not names or names - filter.narrowed_by:
        raise InvalidInput("filter needs at least one field, and none may be blank.", "filter")
    return filter


BulkFilter = Annotated[FeedbackFilter, BeforeValidator(_parse_strictly)]
