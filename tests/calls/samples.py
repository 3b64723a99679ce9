"""Calls to send, and the ways to send them."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4


def ago(**span):
    return (datetime.now(UTC) - timedelta(**span)).isoformat()


def call(tool_name="get_quote", **fields):
    return {"id": uuid4().hex, "tool_name": tool_name, "started_at": ago(minutes=1), "duration_ms": 20} | fields


def calls(count, errors=0, **fields):
    return [call(outcome="error" if index < errors else "ok", **fields) for index in range(count)]


def unknown_tool(name):
    """The fields of a client's report that an agent called a tool which the server doesn't have."""
    return {"problem_key": "backchannel:unknown-tool", "context": {"automatic": True, "requested_tool": name}}


def send(project, batch):
    for start in range(0, len(batch), 1000):
        part = batch[start : start + 1000]
        response = project.http.post("/api/calls", json={"calls": part}, headers=project.auth("submit"))
        assert (response.status_code, response.json()) == (202, {"accepted": len(part), "refused": []})
