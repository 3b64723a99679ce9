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
    """What happened to a report."""

    ADDED = "added", "It was submitted or imported."
    UPDATED = "updated", "Its status or notes changed."
    GROUPED = "grouped", "It joined an issue."
    DELETED = "deleted", "It was deleted."


class Position(NamedTuple):
    """A point in a project's log.

    After a restore, or a failover that loses commits, numbers are used again. The stamp tells the two histories apart:
    it is the time, in microseconds, of the last event up to `seq`, or 0 if there is none.
    """

    epoch: int
    seq: int
    stamp: int

    @classmethod
    def from_cursor(cls, cursor: str, project_id: int, field: str) -> Self:
        return cls(*decode_cursor(cursor, "stream", project_id, count=3, field=field))

    def cursor(self, project_id: int) -> str:
        return encode_cursor("stream", project_id, *self)


class LogState(NamedTuple):
    epoch: int
    last_seq: int
    pruned_through: int
    # `lock_project` does not read the stamp, so the `head` of its result is not a valid position.
    stamp: int = 0

    @property
    def head(self) -> Position:
        return Position(self.epoch, self.last_seq, self.stamp)

    def check_not_pruned(self, position: Position, field: str = "after") -> None:
        if position.seq < self.pruned_through:
            raise CursorExpired("Events after this cursor are no longer kept. Read the list again.", field)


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
