"""Background load for failure tests: threads that report and comment, and subscribers that reconnect and resume."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
from websockets.exceptions import WebSocketException

from domain.feedback.events import Position
from tests.graphql_api.clients import ADDED, COMMENT, ISSUE_EVENTS, open_socket
from tests.mcp_api.wire import tool_call
from tests.support.servers import eventually

MAX_REPORTS = 20_000
MAX_SECONDS = 170


class Traffic:
    def __init__(self, project, cursor):
        self.project = project
        self.cursor = cursor
        # Descriptions by id, and the texts of comments.
        self.acknowledged, self.comments = {}, set()
        self.report_events, self.issue_events = [], []
        self._sockets = {}
        self.statuses = set()
        self._numbers = itertools.count()
        self._deadline = time.monotonic() + MAX_SECONDS
        self._stop_sending, self._stop_listening = threading.Event(), threading.Event()

    @property
    def received(self):
        return [event["feedbackId"] for event in self.report_events]

    def _should_continue(self, stop):
        return not stop.is_set() and time.monotonic() < self._deadline

    def _send(self, url):
        """Submit reports without retrying, as an agent does."""
        with httpx2.Client(headers=self.project.auth("submit"), timeout=60, verify=False) as client:
            while self._should_continue(self._stop_sending) and (number := next(self._numbers)) < MAX_REPORTS:
                report = {"category": "observation", "description": f"report {number}"}
                try:
                    response = client.post(f"{url}/api/feedback", json=report)
                except httpx2.TransportError:
                    time.sleep(0.1)
                    continue
                self.statuses.add(response.status_code)
                if response.status_code == 202:
                    self.acknowledged[response.json()["id"]] = report["description"]
                time.sleep(0.01)

    def _comment(self, url):
        """Comment on the first issue, over each interface in turn, without retrying."""
        issue_id = eventually(lambda: self.issue_events, 60)[0]["issueId"]
        with httpx2.Client(base_url=url, headers=self.project.auth("triage"), timeout=60, verify=False) as client:
            while self._should_continue(self._stop_sending):
                given = {"id": issue_id, "text": f"comment {next(self._numbers)}"}
                with suppress(httpx2.TransportError):
                    if len(self.comments) % 3 == 2:
                        answer = client.post(f"/api/issues/{issue_id}/comments", json={"text": given["text"]})
                    elif len(self.comments) % 3 == 1:
                        answer = client.post("/mcp", content=tool_call("comment_on_issue", json.dumps(given)))
                    else:
                        answer = client.post("/graphql", json={"query": COMMENT, "variables": given})
                    if issue_id in answer.text:
                        self.comments.add(given["text"])
                time.sleep(0.1)

    def _listen(self, server, query, received):
        while self._should_continue(self._stop_listening):
            cursor = received[-1]["cursor"] if received else self.cursor
            with suppress(OSError, WebSocketException), open_socket(server) as socket:
                self._sockets[query] = socket
                socket.init(self.project.auth("read")).start("1", query, after=cursor)
                for result in socket.results():
                    if "errors" in result:
                        assert result["errors"][0]["extensions"]["code"] == "UNAVAILABLE", result
                        break
                    received += result["data"].values()
            time.sleep(0.1)

    def wait_for_more(self, count=60):
        """Wait until `count` more reports have been both acknowledged and received, and two more comments made."""
        sent, received = len(self.acknowledged), len(self.received)
        eventually(lambda: len(self.acknowledged) >= sent + count and len(self.received) >= received + count, 60)
        comments, issue_events = len(self.comments), len(self.issue_events)
        eventually(lambda: len(self.comments) >= comments + 2 and len(self.issue_events) >= issue_events + 2, 60)

    @contextmanager
    def running(self, *, to, listen_on):
        """Run the load. On exit, check that all that was acknowledged was stored once, and delivered once in order."""
        with ThreadPoolExecutor(11) as threads:
            streams = [(ADDED, self.report_events), (ISSUE_EVENTS, self.issue_events)]
            listeners = [threads.submit(self._listen, listen_on, *stream) for stream in streams]
            senders = [threads.submit(self._send, to[number % len(to)].url) for number in range(8)]
            senders.append(threads.submit(self._comment, to[0].url))
            try:
                self.wait_for_more()
                yield self
                self._stop_sending.set()
                for sender in senders:
                    sender.result()
                self._check()
                self._check_issues()
            finally:
                self._stop_sending.set()
                self._stop_listening.set()
                for socket in list(self._sockets.values()):
                    socket.connection.close()
                for listener in listeners:
                    listener.result()

    def _check(self):
        def stored():
            pages = (self.project.get(sort="created_at_asc", per_page=100, page=page) for page in itertools.count(1))
            return [item for page in itertools.takewhile(lambda page: page["items"], pages) for item in page["items"]]

        eventually(lambda: len(self.received) >= self.project.get()["total"])
        reports = stored()
        assert self.acknowledged.items() <= {report["id"]: report["description"] for report in reports}.items()
        assert (
            len({report["description"] for report in reports}) == len(reports) == self.project.get("/summary")["total"]
        )
        assert self.received == [report["id"] for report in reports]
        assert self.statuses <= {202, 503}

    def _check_issues(self):
        def column(query):
            return [value for (value,) in self.project.server.sql(query, [self.project.id])]

        comments = column("SELECT text FROM issue_activity WHERE project_id = %s AND kind = 'comment'")
        assert self.comments <= set(comments)
        assert len(set(comments)) == len(comments)
        logged = column("SELECT seq FROM events WHERE project_id = %s AND issue_id IS NOT NULL ORDER BY seq")
        assert len(logged) > len(comments)
        eventually(lambda: len(self.issue_events) >= len(logged))
        cursors = [event["cursor"] for event in self.issue_events[: len(logged)]]
        assert [Position.from_cursor(cursor, self.project.id, "after").seq for cursor in cursors] == logged
