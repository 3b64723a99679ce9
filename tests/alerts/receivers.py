"""A local receiver of alerts."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

from resolvers.alerts.rules import list_alert_rules, set_alert_rule
from tests.support.servers import eventually


class Receiver(ThreadingHTTPServer):
    """A webhook receiver whose port is bound, but refuses connections until `start`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}/secret-path"
        self.failures_left, self.failure = 0, (500, {})
        self.attempts, self.accepted, self.times = [], [], []
        self.running = False

    def start(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        self.running = True
        return self

    def server_close(self):
        if self.running:
            self.shutdown()
        super().server_close()

    def alerts(self):
        return [json.loads(body) for _, body in self.accepted]

    def titles(self):
        return [alert["data"]["issue"]["title"] for alert in self.alerts()]

    def types(self):
        return [alert["type"] for alert in self.alerts()]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = dict(self.headers), self.rfile.read(int(self.headers["content-length"]))
        self.server.attempts.append(message)
        self.server.times.append(time.monotonic())
        self.server.failures_left -= 1
        if self.server.failures_left < 0:
            self.server.accepted.append(message)
        status, headers = (200, {}) if self.server.failures_left < 0 else self.server.failure
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


def add_rule(project, url, **options):
    """As the command line would, so that it may lead to loopback."""
    return project.run(lambda ctx: set_alert_rule.perform(ctx, {"name": uuid4().hex, "url": url, **options}))


def add_receiver(project, receiver, **options):
    return add_rule(project, receiver.url, **options)


def wait_until_grouped(project):
    query = "SELECT count(*) FROM mcp_feedback WHERE project_id = %s AND issue_id IS NULL"
    eventually(lambda: project.server.sql(query, [project.id]) == [(0,)], timeout=120)


def wait_until_delivered(project):
    wait_until_grouped(project)
    eventually(lambda: not any(rule.waiting for rule in project.run(list_alert_rules)), timeout=120)


def try_rule(project, scope="admin", name="rule", **settings):
    """The answer to setting a rule over REST."""
    return project.http.put(f"/api/alert-rules/{name}", json=settings, headers=project.auth(scope))


def rules_of(project):
    return project.http.get("/api/alert-rules").json()["items"]


def send_test(project, name):
    return project.http.post(f"/api/alert-rules/{name}/test").json()
