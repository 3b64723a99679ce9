"""The session id, client name, release and trace id that are added to a report or a counted call."""

import hmac
import os
import re
import time
import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

from backchannel_client.definition import DEFINITION, LIMITS
from backchannel_client.jsontext import dig

_TRACEPARENT = re.compile(DEFINITION["traceparent_pattern"])


@dataclass(frozen=True)
class Origin:
    """The source of one tool call. `request` is the Starlette request, if the call came over HTTP."""

    client_name: Any = None
    server_version: Any = None
    request: Any = None
    # The `_meta` of the call's params.
    meta: Any = None

    def fields(self, secret: str) -> dict[str, str]:
        headers = getattr(self.request, "headers", None)
        client = self.client_name if headers is None else headers.get("x-client-type") or self.client_name
        fields = {
            "session_id": process_session() if headers is None else self._http_session(secret, client),
            "client_type": client,
            "release": self.server_version,
            "trace_id": _trace_id(dig(self.meta, "traceparent")) or _trace_id(dig(headers, "traceparent")),
        }
        return {name: str(value)[: LIMITS["label_length"]] for name, value in fields.items() if value}

    def _http_session(self, secret: str, client: Any) -> str:
        headers, query, peer = self.request.headers, self.request.query_params, self.request.client
        if named := headers.get("x-session-id") or headers.get("mcp-session-id") or query.get("session_id"):
            return str(named)
        # A stateless request has no session, so derive one from the client and the hour. The HMAC hides the address.
        visit = repr((client, peer and peer.host, int(time.time() // 3600)))
        return "auto-" + hmac.new(secret.encode(errors="replace"), visit.encode(), "sha256").hexdigest()[:24]


def _trace_id(traceparent: Any) -> str | None:
    match = _TRACEPARENT.match(traceparent) if isinstance(traceparent, str) else None
    return match[1] if match else None


def process_session() -> str:
    return _session_of(os.getpid())


@cache
def _session_of(pid: int) -> str:
    return str(uuid.uuid4())
