"""Background load for failure tests: threads that submit reports, and a subscriber that reconnects and resumes."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx2
from websockets.exceptions import WebSocketException

from tests.graphql_api.clients import ADDED, open_socket
from tests.support.servers import eventually

MAX_REPORTS = 20_000
MAX_SECONDS = 170


class Traffic:
    def __init__(self, project, cursor):
        self.project = project
        self.cursor = cursor
        # Descriptions by id, and ids in the order of delivery.
        self.acknowledged, self.received = {}, []
        self.statuses = set()
        self._numbers = itertools.count()
        self._deadline = time.monotonic() + MAX_SECONDS
        self._stop_sending, self._stop_listening = threading.Event(), threading.Event()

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

    def _listen(self, server):
        while self._should_continue(self._stop_listening):
            with suppress(OSError, WebSocketException), open_socket(server) as socket:
                self._socket = socket
                socket.init(self.project.auth("read")).start("1", ADDED, after=self.cursor)
                for result in socket.results():
                    if "errors" in result:
                        assert result["errors"][0]["extensions"]["code"] == "UNAVAILABLE", result
                        break
                    self.cursor = result["data"]["feedbackAdded"]["cursor"]
                    self.received.append(result["data"]["feedbackAdded"]["feedbackId"])
            time.sleep(0.1)

    def wait_for_more(self, count=60):
        """Wait until `count` more reports have been both acknowledged and received."""
        sent, received = len(self.acknowledged), len(self.received)
        eventually(lambda: len(self.acknowledged) >= sent + count and len(self.received) >= received + count, 60)

    @contextmanager
    def running(self, *, to, listen_on):
        """Run the load. On exit, check that each acknowledged report was stored once, and delivered once in order."""
        with ThreadPoolExecutor(9) as threads:
            listener = threads.submit(self._listen, listen_on)
            senders = [threads.submit(self._send, to[number % len(to)].url) for number in range(8)]
            try:
                self.wait_for_more()
                yield self
                self._stop_sending.set()
                for sender in senders:
                    sender.result()
                self._check()
            finally:
                self._stop_sending.set()
                self._stop_listening.set()
                self._socket.connection.close()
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
