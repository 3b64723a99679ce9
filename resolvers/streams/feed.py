"""Read a project's event log once for all of this process's subscribers."""

import time
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from db.feedback.events import LogSlice, Selection, log_state, read_log
from domain.feedback.events import FeedbackEvent, Position
from resolvers.context import Services
from resolvers.streams.watchers import Signal

EVENTS_PER_READ = 200
# These bound each channel's buffer, and the bytes of all together. A subscriber further behind reads the log itself.
_MAX_BATCHES = 8
_MAX_BATCH_AGE = 5.0
_MAX_BUFFERED_BYTES = 2 * 2**20


class Batch(NamedTuple):
    events: list[FeedbackEvent]
    through: int
    read_at: float


@dataclass(slots=True, eq=False)
class Channel:
    """A buffer of recent events for the subscribers that have the same selection."""

    selection: Selection
    changed: Signal
    subscribers: int = 0
    # `batches` holds every selected event after this position, which is None until the feed's next read.
    floor: Position | None = None
    batches: deque[Batch] = field(default_factory=deque)

    def next_after(self, seq: int) -> Batch | None:
        return next((batch for batch in self.batches if batch.through > seq), None)

    def restart_at(self, floor: Position) -> None:
        self.floor = floor
        self.batches.clear()
        self.changed.fire()

    def drop_batches(self, read_before: float) -> None:
        while self.floor and self.batches:
            if len(self.batches) < _MAX_BATCHES and self.batches[0].read_at >= read_before:
                break
            self.floor = self.floor._replace(seq=self.batches.popleft().through)


class Feed:
    """A watcher that appends each new event to the channels that select it."""

    interval = 0.0

    def __init__(self, services: Services, project_id: int) -> None:
        self._services = services
        self._project_id = project_id
        self._channels: dict[Hashable, Channel] = {}
        self._position: Position | None = None
        # The time and size of each read whose batches may still be buffered, and the sum of those sizes.
        self._reads: deque[tuple[float, int]] = deque()
        self._buffered_bytes = 0

    @contextmanager
    def channel(self, selection: Selection) -> Iterator[Channel]:
        key = (selection.filter.key, selection.kinds)
        if key not in self._channels:
            self._channels[key] = Channel(selection, self._services.streams.signal())
        channel = self._channels[key]
        channel.subscribers += 1
        try:
            yield channel
        finally:
            channel.subscribers -= 1
            if not channel.subscribers:
                del self._channels[key]

    async def refresh(self) -> None:
        while await self._advance():
            pass

    async def _advance(self) -> bool:
        """Read the next slice of the log, and return whether there is more."""
        async with self._services.db.session() as session:
            if self._position is None:
                self._position = (await log_state(session, self._project_id)).head
            position, channels = self._position, list(self._channels.values())
            for channel in channels:
                if channel.floor is None:
                    channel.restart_at(position)
            selections = [channel.selection for channel in channels]
            read = await read_log(session, self._project_id, position.seq, selections, EVENTS_PER_READ)

        if not read.state.continues(position):
            # The log was restored or pruned. Each subscriber now reads it directly, and gets `CursorExpired`.
            self._position = read.state.head
            for channel in channels:
                channel.restart_at(self._position)
            return True
        self._position = position._replace(seq=read.through)
        self._publish(read, channels)
        return read.through < read.state.last_seq

    def _publish(self, read: LogSlice, channels: list[Channel]) -> None:
        now = time.monotonic()
        # After a deletion, drop all buffered batches, since they may hold a copy of the deleted report.
        read_before = now if read.has_deletion else now - _MAX_BATCH_AGE
        self._reads.append((now, read.size))
        self._buffered_bytes += read.size
        while len(self._reads) > 1 and (self._reads[0][0] < read_before or self._buffered_bytes > _MAX_BUFFERED_BYTES):
            self._buffered_bytes -= self._reads.popleft()[1]
        for channel, events in zip(channels, read.selected, strict=True):
            channel.drop_batches(read_before=self._reads[0][0])
            if events:
                channel.batches.append(Batch(events, read.through, now))
                channel.changed.fire()
