"""The part of each report that a query reads, and whether it reads models or finished JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from domain.common.jsontext import Encoded
from domain.feedback.models import Feedback

ALL_FIELDS = frozenset(Feedback.model_fields)
PUBLIC_FIELDS = tuple(name for name, field in Feedback.model_fields.items() if not field.exclude)
JSON_FIELDS = frozenset({"observed_value", "expected_value", "context", "stack", "argument_types"})
# GraphQL's meta-field. It is no column, and its value is the model's name.
TYPE_NAME = "__typename"
# A JSON key is written as a column alias, and Postgres truncates a longer identifier.
MAX_KEY_LENGTH = 63


class FeedbackJson(Encoded):
    """A report as the database wrote it, with what a cursor needs."""

    __slots__ = ("created_at", "seq", "severity_rank")

    severity_rank: int
    created_at: datetime
    seq: int

    def __init__(self, row: Sequence[Any]) -> None:
        self.text, self.severity_rank, self.created_at, self.seq = row


Report = TypeVar("Report", Feedback, FeedbackJson)


class ReportForm(Generic[Report]):
    """What a query returns for each report."""


@dataclass(frozen=True)
class Projection(ReportForm[Feedback]):
    """Models with these fields. Any other field that can be long is left empty."""

    fields: frozenset[str]
    # The number of characters to read of the description, or None for all.
    description_length: int | None = None


@dataclass(frozen=True)
class JsonProjection(ReportForm[FeedbackJson]):
    """JSON objects, each equal to what `dumps` would make of these fields."""

    # Pairs of a key and a field, in order.
    members: tuple[tuple[str, str], ...]
    # Whether an enum is written as its name, as in GraphQL, or as its value.
    enum_names: bool = False


WHOLE = Projection(ALL_FIELDS)
WHOLE_JSON = JsonProjection(tuple((name, name) for name in PUBLIC_FIELDS))
