"""The two WebSocket protocols."""

import json

import pytest

from schema.engine.sockets import MAX_OPERATIONS
from tests.graphql_api.clients import ADDED, LEGACY, MODERN, PROTOCOLS, SUBMIT, events, first_error, open_socket

VIEWER = "{ viewer { scopes } }"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_key_may_come_in_a_header_or_in_connection_init(reader, protocol):
    bearer = reader.auth("read")["Authorization"]
    for headers, payload in (
        ({"Authorization": bearer}, None),
        ({}, {"Authorization": bearer}),
        ({}, {"headers": {"authorization": bearer}}),
    ):
        with open_socket(reader.server, protocol, additional_headers=headers) as socket:
            socket.init(payload).start("1", VIEWER)
            assert list(socket.results()) == [{"data": {"viewer": {"scopes": ["READ"]}}}]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("given", [None, "Bearer wrong", "wrong", 7, "Bearer \ud800"])
def test_a_socket_with_no_valid_key_is_closed(server, protocol, given):
    with open_socket(server, protocol) as socket:
        socket.send("connection_init", payload={"Authorization": given})
        assert socket.close_code() == 4403


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_an_operation_before_connection_init_gets_nothing(reader, protocol):
    with open_socket(reader.server, protocol, additional_headers=reader.auth("admin")) as socket:
        socket.start("1", VIEWER)
        assert socket.close_code() == 4401


def test_an_idle_socket_is_closed_when_its_key_is_revoked(project):
    with open_socket(project.server) as socket:
        socket.init(project.auth("submit"))
        project.graphql("mutation($id: ID!) { revokeKey(id: $id) }", id=project.key_ids["submit"])
        assert socket.close_code() == 4403


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("not json", 4400),
        ("[]", 4400),
        ('{"type": []}', 4400),
        ('{"type": "subscribe", "id": {}}', 4400),
        ('{"type": "subscribe", "id": "\\ud800"}', 4400),
        ('{"type": "connection_init"}', 4429),
        (json.dumps({"type": "subscribe", "id": "taken", "payload": {"query": VIEWER}}), 4409),
        pytest.param(" " * (2**20 + 1), 1009, id="too large"),
    ],
)
def test_a_protocol_violation_closes_the_socket(reader, message, code):
    with open_socket(reader.server) as socket:
        socket.init(reader.auth("read")).start("taken", ADDED)
        socket.connection.send(message)
        assert socket.close_code() == code


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_bad_operation_fails_alone(reader, protocol):
    with open_socket(reader.server, protocol) as socket:
        socket.init(reader.auth("read")).start("1", "{ broken")
        assert [first_error(result) for result in socket.results()] == [("INVALID_INPUT", "query")]
        socket.start("1", VIEWER)
        assert events(socket.results(), 1) == [{"scopes": ["READ"]}]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_subscriptions_are_bounded_and_stopping_one_makes_room(project, protocol):
    with open_socket(project.server, protocol) as socket:
        socket.init(project.auth("read"))
        for number in range(MAX_OPERATIONS + 1):
            socket.start(str(number), ADDED)
        assert [first_error(result)[0] for result in socket.results()] == ["TOO_LARGE"]

        socket.stop("0")
        if protocol == LEGACY:
            assert socket.receive() == {"id": "0", "type": "complete"}
        socket.start("new", ADDED)
        socket.sync()
        project.submit()
        served = {socket.receive()["id"] for _ in range(MAX_OPERATIONS)}
        socket.sync()
    assert served == {"new", *map(str, range(1, MAX_OPERATIONS))}


def test_a_handshakes_idempotency_key_does_not_merge_reports(project):
    with open_socket(project.server, additional_headers={"Idempotency-Key": "k"}) as socket:
        socket.init(project.auth("submit"))
        for number in range(2):
            socket.start(str(number), SUBMIT, input={"category": "OBSERVATION", "description": "x"})
            assert [list(result) for result in socket.results()] == [["data"]]
    assert project.get()["total"] == 2


def test_operations_count_against_the_rate_limit(start_server, new_project):
    project = new_project(start_server(rate_limit=3))
    with open_socket(project.server, MODERN) as socket:
        socket.init(project.auth("admin"))
        answers = []
        for number in range(4):
            socket.start(str(number), VIEWER)
            answers += socket.results()
    assert "data" in answers[0]
    assert first_error(answers[-1])[0] == "RATE_LIMITED"
    assert answers[-1]["errors"][0]["extensions"]["retryAfter"] >= 1

    response = project.http.post("/graphql", json={"query": VIEWER})
    assert (response.status_code, first_error(response.json())[0]) == (429, "RATE_LIMITED")
    assert int(response.headers["Retry-After"]) >= 1
