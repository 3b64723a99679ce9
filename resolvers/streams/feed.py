"""Read a project's event log once for all of this process's subscribers."""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from db.core.session import Session
from db.feedback.events import LogSlice, log_state
from db.feedback.positions import are_in_history
from domain.feedback.events import Position
from resolvers.context import Services
from resolvers.streams.watchers import Signal

EVENTS_PER_READ = 200
# Limits on each channel's buffer, and on a feed's total. A subscriber that is further behind reads the log itself.
_MAX_BATCHES = 8
_MAX_BATCH_AGE = 5.0
_MAX_BUFFERED_BYTES = 2 * 2**20

# The arguments are a session, a project id, the last event read, what each channel selects, and a limit.
ReadLog = Callable[[Session, int, int, Sequence[Any], int], Awaitable[LogSlice[Any]]]


class Batch(NamedTuple):
    events: list[Any]
    through: Position
    read_at: float


@dataclass(slots=True, eq=False)
class Channel:
    """A buffer of recent events for the subscribers that have the same selection."""

    selection: object
    changed: Signal
    subscribers: int = 0
    # `batches` holds every selected event after this position, which is None until the feed's next read.
    floor: Position | None = None
    batches: deque[Batch] = field(default_factory=deque)

    def next_after(self, seq: int) -> Batch | None:
        return next((batch for batch in self.batches if batch.through.seq > seq), None)

    def restart_at(self, floor: Position) -> None:
        self.floor = floor
        self.batches.clear()
        self.changed.fire()

    def drop_batches(self, read_before: float) -> None:
        while self.floor and self.batches:
            if len(self.batches) < _MAX_BATCHES and self.batches[0].read_at >= read_before:
                break
            self.floor = self.batches.popleft().through


class Feed:
    """A watcher that appends each new event of reports, or of issues, to the channels that select it."""

    # Under load, this lets one read and one write to each socket carry several commits.
    interval = 0.003

    def __init__(self, services: Services, project_id: int, read_log: ReadLog) -> None:
        self._read_log = read_log
        self._services = services
        self._project_id = project_id
        self._channels: dict[Hashable, Channel] = {}
        self._position: Position | None = None
        # Positions beyond the feed's own, which subscribers reached by reading the log directly.
        self._ahead: set[Position] = set()
        # How often a restore or a failover removed events that were read. Each subscriber then checks its place.
        self.restarts = 0
        # The time and size of each read whose batches may still be buffered, and the sum of those sizes.
        self._reads: deque[tuple[float, int]] = deque()
        self._buffered_bytes = 0

    @contextmanager
    def channel(self, key: Hashable, selection: object) -> Iterator[Channel]:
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

    def verify(self, position: Position) -> None:
        """Have the feed check that a subscriber's position is still in the log, until it gets there itself.

        If a failover removed that position, the subscriber would skip the new events that reuse earlier numbers.
        """
        if self._position is None or position.seq > self._position.seq:
            self._ahead.add(position)

    async def refresh(self) -> None:
        while await self._advance():
            pass

    async def _advance(self) -> bool:
        """Read the next slice of the log, and return whether there is more."""
        async with self._services.db.session() as session:
            if self._position is None:
                self._position = (await log_state(session, self._project_id)).head
            position, channels, ahead = self._position, list(self._channels.values()), set(self._ahead)
            for channel in channels:
                if channel.floor is None:
                    channel.restart_at(position)
            selections = [channel.selection for channel in channels]
            read = await self._read_log(session, self._project_id, position.seq, selections, EVENTS_PER_READ)
            is_intact = await are_in_history(session, self._project_id, read.state, [position, *ahead])

        if not is_intact or position.seq < read.state.pruned_through:
            # Each subscriber now reads the log directly, and either resumes or gets `CursorExpired`.
            self._position = read.state.head
            self._ahead -= ahead
            self.restarts += 1
            for channel in self._channels.values():
                channel.restart_at(self._position)
            return True
        self._position = read.through
        self._ahead -= {each for each in ahead if each.seq <= read.through.seq}
        self._publish(read, channels)
        return read.through.seq < read.state.last_seq

    def _publish(self, read: LogSlice[Any], channels: list[Channel]) -> None:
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
