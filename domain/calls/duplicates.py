"""Recognize a failure that both a client and a span have reported. They share no id, only a tool and a time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple, Self

# The `source` in the context of a report that was made from a span.
SPAN_SOURCE = "opentelemetry"
# How far apart the two times may be: within one trace, and where the client's report names no trace.
TRACED_WINDOW, _UNTRACED_WINDOW = timedelta(minutes=5), timedelta(seconds=2)


class Sighting(NamedTuple):
    """One report of a failed call."""

    key: Any
    tool: str | None
    trace_id: str | None
    at: datetime

    @classmethod
    def of(cls, key: object, tool_name: str | None, context: Mapping[str, Any], at: datetime) -> Self:
        tool, trace_id = tool_name or context.get("requested_tool"), context.get("trace_id")
        return cls(key, tool and str(tool), str(trace_id).lower() if trace_id else None, at)


def also_reported(by_spans: Iterable[Sighting], by_clients: Iterable[Sighting]) -> set[Any]:
    """Return the keys of the spans' reports that a client has made too. Each client's report stands for one of them."""
    unpaired = defaultdict[tuple[str | None, str | None], list[Sighting]](list)
    for sighting in sorted(by_spans, key=attrgetter("at")):
        for trace_id in {sighting.trace_id, None}:
            unpaired[sighting.tool, trace_id].append(sighting)
    paired: set[Any] = set()
    for client in sorted(by_clients, key=lambda each: each.trace_id is None):
        window, spans = TRACED_WINDOW if client.trace_id else _UNTRACED_WINDOW, unpaired[client.tool, client.trace_id]
        while spans:
            after = bisect_left(spans, client.at, key=attrgetter("at"))
            neighbours = range(max(after - 1, 0), min(after + 1, len(spans)))
            distance, nearest = min((abs(spans[index].at - client.at), index) for index in neighbours)
            if distance > window:
                break
            if (key := spans.pop(nearest).key) not in paired:
                paired.add(key)
                break
    return paired
