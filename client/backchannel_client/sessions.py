"""The session id, client name, release and trace that are added to a report or a counted call."""

import hmac
import os
import re
import sys
import time
import uuid
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

from backchannel_client.definition import DEFINITION, LIMITS
from backchannel_client.jsontext import dig

_TRACEPARENT = re.compile(DEFINITION["traceparent_pattern"])


@dataclass(slots=True)
class Origin:
    """The source of one call. Over HTTP, `request` has `headers`, `query_params` and `client`, as Starlette's does."""

    client_name: Any = None
    server_version: Any = None
    request: Any = None
    # The `_meta` of the call's params.
    meta: Any = None
    user_id: str | None = None

    def fields(self, secret: str) -> dict[str, str]:
        traceparent = self._traceparent()
        fields = {
            "session_id": self._session_id(secret),
            "client_type": self._client(),
            "release": self.server_version,
            "trace_id": traceparent and traceparent[1],
        }
        return {name: str(value)[: LIMITS["label_length"]] for name, value in fields.items() if value}

    def trace(self, *, with_spans: bool) -> dict[str, str]:
        """Return the ids by which the server knows a failure that also arrives as a span."""
        found = self._traceparent()
        trace = {"trace_id": found[1], **({"parent_span_id": found[2]} if with_spans else {})} if found else {}
        # A host that has not imported OpenTelemetry has no span.
        tracing = sys.modules.get("opentelemetry.trace")
        if with_spans and tracing and (span := tracing.get_current_span()).is_recording():
            context = span.get_span_context()
            trace |= {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}
        return trace

    def session_key(self) -> Hashable:
        """Return what tells this session from the process's others: None, its name, or a stateless client's traits."""
        if (headers := getattr(self.request, "headers", None)) is None:
            return None
        named = (
            headers.get("x-session-id") or headers.get("mcp-session-id") or self.request.query_params.get("session_id")
        )
        if named:
            return str(named)
        # Many users may share an address, such as a load balancer's or a hosted agent's.
        peer = self.request.client
        return (str(self._client()), peer and peer[0], *(headers.get(name) for name in DEFINITION["session_headers"]))

    def _session_id(self, secret: str) -> str:
        if (key := self.session_key()) is None:
            return process_session()
        if isinstance(key, str):
            return key
        # A stateless request has no session, so derive one from the client and the hour. The HMAC hides the traits.
        visit = repr((key, int(time.time() // 3600)))
        return "auto-" + hmac.new(secret.encode(errors="replace"), visit.encode(), "sha256").hexdigest()[:24]

    def _client(self) -> Any:
        headers = getattr(self.request, "headers", None)
        return self.client_name if headers is None else headers.get("x-client-type") or self.client_name

    def _traceparent(self) -> re.Match[str] | None:
        for source in (self.meta, getattr(self.request, "headers", None)):
            if source and isinstance(given := dig(source, "traceparent"), str) and (found := _TRACEPARENT.match(given)):
                return found
        return None


def process_session() -> str:
    return _session_of(os.getpid())


@cache
def _session_of(pid: int) -> str:
    return str(uuid.uuid4())
