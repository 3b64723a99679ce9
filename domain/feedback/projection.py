"""The part of each report that a query reads."""

from typing import NamedTuple

from domain.feedback.models import Feedback

ALL_FIELDS = frozenset(Feedback.model_fields)
JSON_FIELDS = frozenset({"observed_value", "expected_value", "context"})
# Cursors and related objects need these, so they are always read.
KEY_FIELDS = frozenset({"id", "severity", "created_at", "seq", "issue_id"})


class Projection(NamedTuple):
    """A report that is read with a projection lacks the other attributes."""

    fields: frozenset[str]
    # The number of characters to read of the description, or None for all.
    description_length: int | None = None


WHOLE = Projection(ALL_FIELDS)
