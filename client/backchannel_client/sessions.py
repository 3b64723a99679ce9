"""The session id, client name and release that are added to a report."""

import hmac
import os
import time
import uuid
from dataclasses import dataclass
from functools import cache
from typing import Any

from backchannel_client.reports import MAX_LABEL_LENGTH


@dataclass(frozen=True)
class Origin:
    """The source of one tool call. `request` is the Starlette request, if the call came over HTTP."""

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
        return {name: str(value)[:MAX_LABEL_LENGTH] for name, value in fields.items() if value}

    def _http_session(self, secret: str, client: Any) -> str:
        headers, query, peer = self.request.headers, self.request.query_params, self.request.client
        if named := headers.get("x-session-id") or headers.get("mcp-session-id") or query.get("session_id"):
            return str(named)
        # A stateless request has no session, so derive one from the client and the hour. The HMAC hides the address.
        visit = repr((client, peer and peer.host, int(time.time() // 3600)))
        return "auto-" + hmac.new(secret.encode(errors="replace"), visit.encode(), "sha256").hexdigest()[:24]


def process_session() -> str:
    return _session_of(os.getpid())


@cache
def _session_of(pid: int) -> str:
    return str(uuid.uuid4())
