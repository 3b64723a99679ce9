"""Measure what large reports, wide queries and stalled subscribers cost everyone else.

    python -m benchmarks.isolation [--scale FRACTION]

Two senders, one in the busy project and one in another, each submit a small report every 20 ms throughout. It exits
with 1 if one of those waits more than a second or is refused, or the stalled subscribers hold 50 MB.
"""

import argparse
import json
import random
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from db.embedded import embedded_postgres
from tests.graphql_api.clients import stream_cursor
from tests.issues.helpers import issue_of
from tests.support.projects import Project
from tests.support.servers import Server, eventually

WAIT_TARGET_SECONDS, MEMORY_TARGET_MB = 1.0, 50
SEND_INTERVAL = 0.02
SUBSCRIBERS, STALL_SECONDS = 10, 5
SMALL_REPORT = json.dumps({"category": "observation", "description": "A bystander's report"})
RANDOM = random.Random(0)


def headers(project):
    return project.auth("admin") | {"Content-Type": "application/json"}


def send_until(stop, project):
    """Return the seconds that each report waited, and the number that were refused."""
    waits, refused = [], 0
    with closing(HTTPConnection("127.0.0.1", project.server.port, timeout=60)) as connection:
        while not waits or not stop.wait(SEND_INTERVAL):
            began = time.monotonic()
            connection.request("POST", "/api/feedback", SMALL_REPORT, headers(project))
            with connection.getresponse() as response:
                response.read()
            waits.append(time.monotonic() - began)
            refused += response.status != 202
    return waits, refused


class Results:
    def __init__(self, bystander):
        self.table = Table("While", "Took", "Reports", "Longest wait", "Refused")
        self.met = True
        self._bystander = bystander

    @contextmanager
    def measuring(self, name, busy):
        stop, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor() as threads:
            senders = [threads.submit(send_until, stop, project) for project in (busy, self._bystander)]
            try:
                yield
            finally:
                stop.set()
        waits = [wait for sender in senders for wait in sender.result()[0]]
        refused = sum(sender.result()[1] for sender in senders)
        self.met &= max(waits) <= WAIT_TARGET_SECONDS and not refused
        took = time.monotonic() - began
        self.table.add_row(name, f"{took:.1f} s", str(len(waits)), f"{max(waits) * 1000:.0f} ms", str(refused))


def submit_all(project, count, make_context):
    """Submit reports that belong to one issue, and return it once all have joined."""
    ids = [project.submit("The batch job failed", context=make_context()) for _ in range(count)]
    return issue_of(project, ids[-1])


def numbers():
    return {"values": [RANDOM.randrange(10**9) for _ in range(12_000)]}


def log_excerpt(size):
    return {"log": RANDOM.randbytes(size * 4 // 9).hex(" ", 4)}


def triage(results, project, name, count, make_context):
    with results.measuring(f"{count:,} reports with {name} arrive and are grouped", project):
        issue_id = submit_all(project, count, make_context)
    with results.measuring("Their issue is resolved", project):
        project.graphql("mutation($id: ID!) { updateIssue(id: $id, status: RESOLVED) { id } }", id=issue_id)
        eventually(lambda: project.get(status="resolved", per_page=1)["total"] == count, every=0.1)


def wide_queries(results, project):
    for field, expected in (("id", None), ("context", "TOO_LARGE")):
        page = f"feedbackList(first: 100, sort: CREATED_AT_ASC) {{ nodes {{ {field} }} }}"
        # The cost limit allows fewer pages of a long field.
        aliases = 60 if field == "id" else 20
        query = "{" + " ".join(f"a{number}: {page}" for number in range(aliases)) + "}"
        with results.measuring(f"{aliases} aliased pages of {field} are asked for", project):
            answer = project.http.post("/graphql", json={"query": query})
        assert {error["extensions"]["code"] for error in answer.json().get("errors", ())} <= {expected}
    with results.measuring("A page of 100 whole reports is read over REST", project):
        project.http.get("/api/feedback?per_page=100&sort=created_at_asc").raise_for_status()


def stalled_subscribers_mb(project, cursor):
    """Return the most that the server's memory grows while subscribers resume and never read."""
    server = psutil.Process(project.server.process.pid)
    body = json.dumps({"query": f'subscription {{ feedbackAdded(after: "{cursor}") {{ feedback {{ context }} }} }}'})
    before, peak = server.memory_info().rss, 0
    with ExitStack() as stack:
        for _ in range(SUBSCRIBERS):
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", project.server.port)))
            connection.request("POST", "/graphql", body, headers(project) | {"Accept": "text/event-stream"})
            connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
            response = stack.enter_context(connection.getresponse())
            assert b"feedbackAdded" in response.read(1000)
        for _ in range(STALL_SECONDS * 10):
            time.sleep(0.1)
            peak = max(peak, server.memory_info().rss)
    return (peak - before) / 1e6


def measure(server, scale):
    results, large = Results(Project(server)), Project(server)
    cursor = stream_cursor(large)
    submit_all(large, round(200 * scale), lambda: log_excerpt(240_000))
    # A new process has no freed memory that would hide the growth.
    server.stop()
    server.start()
    held = stalled_subscribers_mb(large, cursor)

    wide_queries(results, large)
    triage(results, Project(server), "12,000 numbers", round(300 * scale), numbers)
    triage(results, Project(server), "20 KB of log", round(1000 * scale), lambda: log_excerpt(20_000))
    with results.measuring("Five reports with 624 KB of 0.0 arrive", project := Project(server)):
        zeros = [0.0] * 52_000
        for _ in range(5):
            project.submit(observed_value=zeros, expected_value=zeros, context={"values": zeros})

    console = Console()
    console.print(results.table)
    console.print(f"{SUBSCRIBERS} subscribers that never read hold {held:.0f} MB.")
    return results.met and held < MEMORY_TARGET_MB


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="Multiply the numbers of reports by this.")
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        server = Server(Path(folder) / "server", database_url=url).start()
        try:
            raise SystemExit(0 if measure(server, scale) else 1)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
