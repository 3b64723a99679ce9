"""Find the calls among spans. Behind a mount or a proxy, one call has a span for each server that it passes through."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from domain.calls.spans import Span, SpanKind

_MAX_SPAN_IDS = 16


@dataclass(slots=True, eq=False)
class SpanCall:
    # The outermost comes first.
    spans: list[Span]
    # The nearest span above it that did not arrive with it.
    ancestor_id: int
    # The id of its first span, then those under it that another server's span could have as its parent.
    span_ids: list[int] = field(default_factory=list)

    @property
    def trace_id(self) -> str:
        return self.spans[0].trace_id


class StoredCall(NamedTuple):
    trace_id: str
    tool_name: str
    outcome: str
    ancestor_id: int | None
    span_ids: list[int]


class StoredCalls:
    """The calls of earlier requests. An exporter sends a span when it ends, so one call's spans may arrive apart."""

    def __init__(self, calls: Iterable[StoredCall]) -> None:
        self._having: dict[tuple[str, int], StoredCall] = {}
        self._under = defaultdict[tuple[str, int | None], dict[str, StoredCall]](dict)
        for call in calls:
            self._having |= {(call.trace_id, id): call for id in call.span_ids}
            self._under[call.trace_id, call.ancestor_id][call.tool_name] = call

    def same_as(self, call: SpanCall) -> StoredCall | None:
        """Return the call if it is stored: by an earlier attempt of this request, or from its outer or inner span."""
        trace, name = call.trace_id, call.spans[0].tool_name
        if repeated := self._having.get((trace, call.spans[0].span_id)):
            return repeated
        if (outer := self._having.get((trace, call.ancestor_id))) and _is_same_tool(outer.tool_name, name):
            return outer
        inner = (each for id in call.span_ids for each in self._under.get((trace, id), {}).values())
        return next((each for each in inner if _is_same_tool(name, each.tool_name)), None)


def _is_same_tool(outer: str, inner: str) -> bool:
    """A mount or a proxy may put its namespace before a tool's name."""
    return outer.endswith(inner) and not outer.removesuffix(inner)[-1:].isalnum()


def find_calls(spans: Sequence[Span]) -> list[SpanCall]:
    """Return a call for each served span that is not just a part of another's work."""
    calls: dict[Span, SpanCall] = {}
    # Each span's nearest call at or above it, and the first id above it that is not among these spans.
    places: dict[Span, tuple[SpanCall | None, int]] = {}
    for span, parent in _parents_first(spans):
        above, ancestor_id = places[parent] if parent else (None, span.parent_id)
        if span.is_served_call:
            # A process that calls its own tools is still serving one call. Another server's tool is a call of its own.
            if above and _is_same_tool(above.spans[0].tool_name, span.tool_name):
                above.spans.append(span)
            elif not above or above.spans[0].resource is not span.resource:
                above = calls[span] = SpanCall([span], ancestor_id)
        may_be_parent = span.attributes or span.kind == SpanKind.CLIENT
        if above and may_be_parent and span.span_id and len(above.span_ids) < _MAX_SPAN_IDS:
            above.span_ids.append(span.span_id)
        places[span] = above, ancestor_id
    return list(calls.values())


def _parents_first(spans: Sequence[Span]) -> Iterator[tuple[Span, Span | None]]:
    """Yield each span with its parent. In a cycle of parents, one is taken to have none."""
    by_id = {(span.trace_id, span.span_id): span for span in spans if span.span_id}
    seen: set[Span] = set()
    for first in spans:
        chain: dict[Span, None] = {}
        span: Span | None = first
        while span and span not in seen and span not in chain:
            chain[span] = None
            span = by_id.get((span.trace_id, span.parent_id))
        parent = span if span in seen else None
        for each in reversed(chain):
            yield each, parent
            seen.add(parent := each)
