"""What a process keeps between requests for the intake of spans."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from backchannel_client.repeats import RepeatCap
from resolvers.calls.turns import Turns

if TYPE_CHECKING:
    from resolvers.context import Context


class SpanIntake:
    def __init__(self) -> None:
        # A request's body is in memory only during its turn.
        self.small_requests, self.large_requests = Turns(3), Turns(1)
        # For each project. An item is a skipped report, with the context in which to send it later.
        self.caps = defaultdict[int, RepeatCap[tuple["Context", dict[str, Any]]]](RepeatCap)
        # Until when a project's arrivals, with or without tool calls, need not be written again.
        self.noted_until: dict[tuple[int, bool], float] = {}
