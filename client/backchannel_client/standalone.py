"""Reporting from code that is not an MCP server."""

import os
from contextlib import suppress
from typing import Any

from backchannel_client import reports
from backchannel_client.log import WarnOnce
from backchannel_client.sender import flush_all, sender_for
from backchannel_client.service import Service
from backchannel_client.sessions import process_session

_warnings = WarnOnce()


def report(
    category: str,
    description: str,
    *,
    url: str | None = None,
    key: str | None = None,
    spool_dir: str | os.PathLike[str] | None = None,
    **fields: Any,
) -> bool:
    """Queue a report and return at once. `fields` are those of `POST /api/feedback`; others go into `context`.

    It is safe in an `except` block: a report that cannot be queued is logged, and the result is False.
    """
    try:
        normalized = reports.normalize({"category": category, "description": description, **fields})
        body = reports.encode({"session_id": process_session(), **normalized})
        return sender_for(Service.find(url, key), spool_dir).send(body)
    except Exception as error:
        _warnings.warn(str(error), f"Backchannel dropped a report ({error}).")
        return False


def flush(timeout: float = 5.0) -> bool:
    """Wait up to `timeout` seconds for the queued reports to be sent. Return False if some remain."""
    # An earlier process may have left reports behind.
    with suppress(Exception):
        if (service := Service.find(None, None)).has_key:
            sender_for(service)
    return flush_all(timeout)
