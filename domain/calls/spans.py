"""An OpenTelemetry span, read by the conventions for MCP and by what real instrumentations send."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, Self

from pydantic import BaseModel, Field

from backchannel_client.outcomes import CALL_TOOL
from domain.calls.health import DEFAULT_SPAN
from domain.common.inputs import MAX_SHORT_TEXT
from domain.common.times import from_microseconds

METHOD = "mcp.method.name"
# A resource may give these for all its spans.
_RESOURCE_ATTRIBUTES = (
    "service.namespace",
    "service.version",
    "mcp.server.version",
    "deployment.environment.name",
    "deployment.environment",
    "mcp.client.name",
    "mcp.session.id",
    "session.id",
    "gen_ai.tool.name",
)


class SpanKind(IntEnum):
    UNSPECIFIED = 0
    INTERNAL = 1
    SERVER = 2
    CLIENT = 3


def resource_of(attributes: Mapping[str, Any]) -> dict[str, str]:
    """Keep only what a call can use, so that a large resource costs nothing for each of its spans."""
    usable = (name for name in _RESOURCE_ATTRIBUTES if isinstance(attributes.get(name), str | int | float))
    # One character too many is enough for the call to be refused.
    return {name: str(attributes[name])[: MAX_SHORT_TEXT + 1] for name in usable}


@dataclass(slots=True, eq=False)
class Span:
    """Ids are 0 or empty where the span has none. Only a span with `METHOD` needs its attributes and its exception."""

    trace_id: str
    span_id: int
    parent_id: int
    kind: int
    name: str
    start_ns: int
    end_ns: int
    trace_state: str
    has_error_status: bool
    status_message: str
    # The spans of one process share this object.
    resource: Mapping[str, Any]
    attributes: Mapping[str, Any]
    # The attributes of its last `exception` event.
    exception: Mapping[str, Any]
    # Its bytes in the request.
    size: int

    @classmethod
    def of(cls, trace_id: bytes, span_id: bytes, parent_id: bytes, **others: Any) -> Self:
        """Postgres stores a span's id as a signed integer."""
        own, parent = (int.from_bytes(id[:8], signed=True) for id in (span_id, parent_id))
        return cls(trace_id[:16].hex() if any(trace_id[:16]) else "", own, parent, **others)

    def get(self, name: str) -> Any:
        return self.attributes.get(name) or self.resource.get(name)

    @property
    def is_served_call(self) -> bool:
        if self.attributes.get(METHOD) != CALL_TOOL:
            return False
        # Other INTERNAL spans are the agent's side of a call, or a step within one. Sentry's are the server's side.
        is_sentrys = self.attributes.get("sentry.op", "mcp.tool.name" in self.attributes) in ("mcp.server", True)
        return self.kind == SpanKind.SERVER or (self.kind <= SpanKind.INTERNAL and is_sentrys)

    @property
    def tool_name(self) -> str:
        # The conventions name a span "{method} {tool}".
        method, _, named = self.name.partition(" ")
        given = self.attributes.get("mcp.tool.name") or self.get("gen_ai.tool.name")
        return str(given or (named if method == CALL_TOOL else ""))

    def call_fields(self) -> dict[str, Any]:
        """Return the fields of a `NewCall`, as if it had succeeded."""
        # Sentry gives its own version as that of the service.
        version = None if self.get("service.namespace") == "sentry" else self.get("service.version")
        # Ids that start with the time are adjacent in the index.
        id = f"{self.start_ns // 10**6:x}-{self.trace_id}-{self.hex_id}"
        return {
            "id": id if self.trace_id and self.span_id else None,
            "tool_name": self.tool_name,
            "started_at": from_microseconds(self.start_ns // 1000),
            "duration_ms": (self.end_ns - self.start_ns) / 1e6,
            "outcome": "ok",
            "session_id": self.get("mcp.session.id") or self.get("session.id"),
            "client_type": self.get("mcp.client.name"),
            "release": version or self.get("mcp.server.version"),
            "environment": self.get("deployment.environment.name") or self.get("deployment.environment"),
            "user_id": self.get("user.id") or self.get("enduser.id"),
            "trace_id": self.trace_id or None,
        }

    @property
    def hex_id(self) -> str:
        return f"{self.span_id % 2**64:016x}"


class SpanArrivals(BaseModel):
    """When OpenTelemetry's spans last arrived, to within a minute."""

    last_span_at: datetime | None = Field(description="Null if none ever has.")
    last_call_at: datetime | None = Field(description="When the last one arrived that was a valid tool call.")
    nothing_counts: bool = Field(description="Spans have arrived in the last 7 days, and none was a tool call.")

    @classmethod
    def of(cls, last_span_at: datetime | None, last_call_at: datetime | None) -> Self:
        since = datetime.now(UTC) - DEFAULT_SPAN
        has_spans, has_calls = (bool(moment and moment > since) for moment in (last_span_at, last_call_at))
        return cls(last_span_at=last_span_at, last_call_at=last_call_at, nothing_counts=has_spans and not has_calls)
