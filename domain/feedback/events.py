"""A project's events, numbered in the order of commit."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple, Self
from uuid import UUID

from domain.common.cursors import decode_cursor, encode_cursor
from domain.common.errors import CursorExpired
from domain.common.inputs import Choice
from domain.feedback.models import Feedback

EVENT_LIFETIME = timedelta(days=7)
IDEMPOTENCY_LIFETIME = timedelta(days=7)


class EventKind(Choice):
    ADDED = "added"
    UPDATED = "updated"
    GROUPED = "grouped"
    DELETED = "deleted"


class Position(NamedTuple):
    """A point in a project's log. A restore changes the epoch, because event numbers will then be used again."""

    epoch: int
    seq: int

    @classmethod
    def from_cursor(cls, cursor: str, project_id: int, field: str) -> Self:
        return cls(*decode_cursor(cursor, "stream", project_id, count=2, field=field))

    def cursor(self, project_id: int) -> str:
        return encode_cursor("stream", project_id, self.epoch, self.seq)


class LogState(NamedTuple):
    epoch: int
    last_seq: int
    pruned_through: int

    @property
    def head(self) -> Position:
        return Position(self.epoch, self.last_seq)

    def continues(self, position: Position) -> bool:
        """Return True if the log still holds every event after the position."""
        return position.epoch == self.epoch and self.pruned_through <= position.seq <= self.last_seq

    def check_same_history(self, position: Position, field: str) -> None:
        if position.epoch != self.epoch or position.seq > self.last_seq:
            raise CursorExpired("The database has been restored since this cursor. Read the list again.", field)

    def check_resumable(self, position: Position) -> None:
        self.check_same_history(position, "after")
        if not self.continues(position):
            raise CursorExpired("Events after this cursor are no longer kept. Read the list again.", "after")


@dataclass(frozen=True, slots=True, eq=False)
class FeedbackEvent:
    seq: int
    cursor: str
    kind: EventKind
    feedback_id: UUID
    # The report as it was when the event was read, or None if it had been deleted.
    feedback: Feedback | None
    # Live subscribers share one event object, so an interface caches its encoded forms here.
    renderings: dict[Any, Any] = field(default_factory=dict)
