"""Who a report came from."""

import hmac
import os
import time
import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

from backchannel_client.reports import LONGEST_LABEL


@dataclass(frozen=True)
class Origin:
    """What a host knows of one tool call. `request` is the Starlette request, if the call came over HTTP."""

    client_name: Any = None
    server_version: Any = None
    request: Any = None

    def fields(self, secret: str) -> dict[str, str]:
        headers = getattr(self.request, "headers", None)
        client = self.client_name if headers is None else headers.get("x-client-type") or self.client_name
        fields = {
            "session_id": process_session() if headers is None else self._http_session(secret, client),
            "client_type": client,
            "release": self.server_version,
        }
        return {name: str(value)[:LONGEST_LABEL] for name, value in fields.items() if value}

    def _http_session(self, secret: str, client: Any) -> str:
        headers, query, peer = self.request.headers, self.request.query_params, self.request.client
        if named := headers.get("x-session-id") or headers.get("mcp-session-id") or query.get("session_id"):
            return str(named)
        # Stateless requests have no session, so one client's hour stands in for it. The address is not sent.
        visit = repr((client, peer and peer.host, int(time.time() // 3600)))
        return "auto-" + hmac.new(secret.encode(errors="replace"), visit.encode(), "sha256").hexdigest()[:24]


def process_session() -> str:
    return _session_of(os.getpid())


@cache
def _session_of(pid: int) -> str:
    return str(uuid.uuid4())
