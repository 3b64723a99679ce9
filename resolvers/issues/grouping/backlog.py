"""How grouping and intake share a process: intake goes first in a short burst, and grouping after that."""

from typing import NamedTuple

# A project is behind while grouping has more unread events than this.
BEHIND = 200
# A project may be behind for this many seconds before grouping goes first.
BURST_SECONDS = 4.0
# From then on, intake pauses for each report that it stores. The pause grows with the backlog, so that intake settles
# at the rate that grouping can hold. It is longest at this many events.
FULL_BACKLOG = 40_000
LONGEST_PAUSE = 0.001


class Turn(NamedTuple):
    may_group: bool
    intake_pause: float
    """The seconds that intake waits for each report."""


class BacklogRule:
    """Decide one project's turns. It reads only the stored backlog, so every process slows its intake alike."""

    def __init__(self) -> None:
        self._behind_since: float | None = None

    def next_turn(self, unread_events: int, now: float, *, intake_is_busy: bool) -> Turn:
        if unread_events <= BEHIND:
            self._behind_since = None
            return Turn(may_group=True, intake_pause=0)
        if self._behind_since is None:
            self._behind_since = now
        if now - self._behind_since < BURST_SECONDS:
            return Turn(may_group=not intake_is_busy, intake_pause=0)
        return Turn(may_group=True, intake_pause=LONGEST_PAUSE * min(unread_events / FULL_BACKLOG, 1))
