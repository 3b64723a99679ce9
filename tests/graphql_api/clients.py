"""Test clients for each /graphql transport."""

import json
from contextlib import contextmanager
from email import message_from_bytes

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

MODERN, LEGACY = "graphql-transport-ws", "graphql-ws"
SSE, MULTIPART = "text/event-stream", 'multipart/mixed;boundary="graphql";subscriptionSpec=1.0,application/json'
PROTOCOLS = [MODERN, LEGACY]
TRANSPORTS = [MODERN, LEGACY, SSE, pytest.param(MULTIPART, id="multipart")]
TIMEOUT = 30

SUBMIT = "mutation($input: FeedbackInput!) { submitFeedback(input: $input) { id sessionId repairs } }"
ADDED = """subscription($filter: FeedbackFilter, $after: String) {
    feedbackAdded(filter: $filter, after: $after) { cursor kind feedbackId feedback { description } }
}"""
ISSUE_EVENTS = """subscription($filter: IssueFilter, $after: String) {
    issueEvents(filter: $filter, after: $after) { cursor kind issueId mergedInto issue { id status count } }
}"""
COMMENT = "mutation($id: ID!, $text: String!) { commentOnIssue(id: $id, text: $text) { id } }"


def post(project, query, scope="admin", headers=None, **variables):
    """Send an operation and return the whole response body."""
    headers = project.auth(scope) | (headers or {})
    response = project.http.post("/graphql", json={"query": query, "variables": variables}, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()


def first_error(body):
    """Return the code and field of the first error."""
    extensions = body["errors"][0]["extensions"]
    return extensions["code"], extensions.get("field")


def stream_cursor(project):
    return project.graphql("{ feedbackList(first: 0) { streamCursor } }")["feedbackList"]["streamCursor"]


def socket_url(server):
    return f"ws://127.0.0.1:{server.port}/graphql"


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, kind, **message):
        self.connection.send(json.dumps({"type": kind, **message}))

    def receive(self):
        return json.loads(self.connection.recv(TIMEOUT))

    def init(self, payload):
        self.send("connection_init", payload=payload)
        assert self.receive() == {"type": "connection_ack"}
        return self

    def start(self, operation_id, query, **variables):
        kind = "subscribe" if self.connection.subprotocol == MODERN else "start"
        self.send(kind, id=operation_id, payload={"query": query, "variables": variables})

    def stop(self, operation_id):
        self.send("complete" if self.connection.subprotocol == MODERN else "stop", id=operation_id)

    def sync(self):
        """Wait until the server has read everything sent so far."""
        self.send("ping")
        assert self.receive() == {"type": "pong"}

    def close_code(self):
        """Return the close code. Fail if a message arrives first."""
        with pytest.raises(ConnectionClosed) as closed:
            self.receive()
        return closed.value.rcvd.code

    def results(self):
        while (message := self.receive())["type"] != "complete":
            payload = message["payload"]
            if message["type"] == "error":
                yield {"errors": payload if self.connection.subprotocol == MODERN else [payload]}
                return
            assert message["type"] == ("next" if self.connection.subprotocol == MODERN else "data")
            yield payload


@contextmanager
def open_socket(server, protocol=MODERN, **options):
    with connect(socket_url(server), subprotocols=[protocol], proxy=None, max_size=None, **options) as connection:
        yield Socket(connection)


@contextmanager
def subscribe(project, transport, query, scope="read", **variables):
    """Yield an iterator of results, each with `data` or `errors`."""
    if transport in PROTOCOLS:
        with open_socket(project.server, transport) as socket:
            socket.init(project.auth(scope)).start("1", query, **variables)
            yield socket.results()
        return
    body, headers = {"query": query, "variables": variables}, project.auth(scope) | {"Accept": transport}
    with project.http.stream("POST", "/graphql", json=body, headers=headers) as response:
        assert response.status_code == 200
        assert response.headers["content-type"].startswith(transport.partition(";")[0])
        yield _events(response) if transport == SSE else _parts(response)


def _events(response):
    event, result = None, None
    for line in _pieces(response, b"\n"):
        if line.startswith(b"event: "):
            event = line.removeprefix(b"event: ")
        elif line.startswith(b"data: "):
            assert event == b"next"
            yield (result := json.loads(line.removeprefix(b"data: ")))
    is_interrupted = result and "data" not in result and first_error(result)[0] == "UNAVAILABLE"
    assert event == (b"next" if is_interrupted else b"complete")


def _parts(response):
    for piece in _pieces(response, b"\r\n--graphql"):
        if piece:
            part = message_from_bytes(piece.removeprefix(b"\r\n"))
            assert part.get_content_type() == "application/json"
            if content := json.loads(part.get_payload(decode=True)):
                yield content["payload"]


def _pieces(response, separator):
    rest = b""
    for chunk in response.iter_bytes():
        *whole, rest = (rest + chunk).split(separator)
        yield from whole
    assert rest in (b"", b"--\r\n")


def events(results, count):
    """Return the root field's value from each of the next `count` results."""
    taken = [next(results) for _ in range(count)]
    assert all(list(result) == ["data"] for result in taken), taken
    return [next(iter(result["data"].values())) for result in taken]
