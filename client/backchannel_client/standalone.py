"""Reporting from code that is not an MCP server."""

import os
from contextlib import suppress
from typing import Any

from backchannel_client import reports
from backchannel_client.definition import DEFINITION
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
        given = {name: value for name, value in fields.items() if value is not None}
        normalized = reports.normalize({"category": category, "description": description, **given})
        defaults = {"session_id": process_session()}
        if environment := os.environ.get("BACKCHANNEL_ENVIRONMENT", "").strip():
            defaults["environment"] = environment
        body = reports.encode(reports.complete(defaults | normalized))
        return sender_for(Service.find(url, key), spool_dir).send(body)
    except Exception as error:
        _warnings.warn(str(error), f"Backchannel dropped a report ({error}).")
        return False


def flush(timeout: float = DEFINITION["sender"]["flush_seconds"]) -> bool:
    """Wait up to `timeout` seconds for the queued reports and calls to be sent. Return False if reports remain."""
    # An earlier process may have left reports behind.
    with suppress(Exception):
        if (service := Service.find(None, None)).has_key:
            sender_for(service)
    return flush_all(timeout)
