"""Prints each new report as a line of JSON, and misses none across restarts and outages.

    pip install websockets
    BACKCHANNEL_URL=http://127.0.0.1:8400 BACKCHANNEL_KEY=READ_KEY python examples/subscriber.py cursor.txt

The cursor is saved after a report is handled, so a crash between the two repeats that one report.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from websockets import ConnectionClosed, InvalidHandshake, Subprotocol
from websockets.sync.client import ClientConnection, connect

NOW = "{ feedbackList(first: 1) { streamCursor } }"
REPORTS = """
subscription ($after: String) {
  feedbackAdded(after: $after) { cursor feedback { id category severity toolName description } }
}
"""
KEY_REFUSED = 4403
TRANSIENT_ERRORS = ("UNAVAILABLE", "RATE_LIMITED", "INTERNAL")


def handle(report: dict[str, Any]) -> None:
    print(json.dumps(report), flush=True)


def results(socket: ClientConnection, name: str, query: str, **variables: str) -> Iterator[Any]:
    socket.send(json.dumps({"type": "subscribe", "id": name, "payload": {"query": query, "variables": variables}}))
    for message in map(json.loads, socket):
        if message["type"] == "ping":
            socket.send(json.dumps({"type": "pong"}))
        elif message["type"] == "complete":
            return
        elif message["type"] in ("next", "error"):
            payload = message["payload"]
            if errors := payload if message["type"] == "error" else payload.get("errors"):
                code = errors[0].get("extensions", {}).get("code")
                if code in TRANSIENT_ERRORS:
                    raise ConnectionError(errors[0]["message"])
                # After CURSOR_EXPIRED, catch up with feedbackList and start again from its streamCursor.
                sys.exit(f"{code}: {errors[0]['message']}")
            yield payload["data"]


def save(cursor: str, cursor_file: Path) -> None:
    partial = cursor_file.with_name(cursor_file.name + ".partial")
    partial.write_text(cursor)
    partial.replace(cursor_file)


def follow(url: str, key: str, cursor_file: Path) -> None:
    with connect(url, subprotocols=[Subprotocol("graphql-transport-ws")], max_size=None) as socket:
        socket.send(json.dumps({"type": "connection_init", "payload": {"Authorization": f"Bearer {key}"}}))
        socket.recv()
        if not cursor_file.exists():
            # Mark the starting point, so that an outage before the first report leaves no gap either.
            for data in results(socket, "now", NOW):
                save(data["feedbackList"]["streamCursor"], cursor_file)
        for data in results(socket, "reports", REPORTS, after=cursor_file.read_text()):
            event = data["feedbackAdded"]
            # A report that has been deleted since is null.
            if event["feedback"]:
                handle(event["feedback"])
            save(event["cursor"], cursor_file)


def main() -> None:
    url = os.environ.get("BACKCHANNEL_URL", "http://127.0.0.1:8400").rstrip("/").replace("http", "ws", 1) + "/graphql"
    cursor_file = Path(sys.argv[1] if len(sys.argv) > 1 else "cursor.txt")
    while True:
        try:
            follow(url, os.environ["BACKCHANNEL_KEY"], cursor_file)
        except (ConnectionClosed, InvalidHandshake, OSError) as error:
            if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == KEY_REFUSED:
                sys.exit("BACKCHANNEL_KEY was refused.")
            print(f"Reconnecting: {error}", file=sys.stderr)
        time.sleep(1)


if __name__ == "__main__":
    main()
