"""Subscriptions over each of the four transports."""

import asyncio
import json
from contextlib import ExitStack
from datetime import UTC, datetime
from uuid import UUID

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from db.core.session import Session
from db.feedback.events import lock_project, log_state, position_at
from db.feedback.write import log_reports
from domain.feedback.events import EventKind
from domain.feedback.models import Status
from tests.graphql_api.clients import (
    ADDED,
    MODERN,
    MULTIPART,
    PROTOCOLS,
    SSE,
    TRANSPORTS,
    events,
    first_error,
    open_socket,
    socket_url,
    stream_cursor,
    subscribe,
)

CHANGED = """subscription($after: String) {
    feedbackChanged(after: $after) { kind feedbackId feedback { status history { status } } }
}"""


def ids(results, count):
    return [event["feedbackId"] for event in events(results, count)]


def next_of_kind(results, kind):
    return next(event for result in results if (event := result["data"]["feedbackChanged"])["kind"] == kind)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_subscriber_gets_what_matches_from_now_on(project, transport):
    project.submit("before", severity="high")
    with subscribe(project, transport, ADDED, filter={"minSeverity": "HIGH"}) as results:
        first = project.submit('é "quoted"\r\n--graphql\n\ndata: 😀', severity="high")
        project.submit("unwanted", severity="low")
        second = project.submit("second", severity="high")
        received = events(results, 2)
    assert [(event["kind"], event["feedbackId"]) for event in received] == [("ADDED", first), ("ADDED", second)]
    assert received[0]["feedback"] == {"description": 'é "quoted"\r\n--graphql\n\ndata: 😀'}


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_stream_resumes_from_a_page_or_an_event(project, transport):
    project.submit()
    cursor = stream_cursor(project)
    missed = [project.submit() for _ in range(3)]
    with subscribe(project, transport, ADDED, after=cursor) as results:
        [first] = events(results, 1)
    with subscribe(project, transport, ADDED, after=first["cursor"]) as results:
        live = project.submit()
        assert [first["feedbackId"], *ids(results, 3)] == [*missed, live]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_stream_that_cannot_start_says_why_and_ends(project, transport):
    cursor = stream_cursor(project)
    project.server.sql("UPDATE event_heads SET epoch = epoch + 1 WHERE project_id = %s", [project.id])
    for query, after, code in (
        (ADDED, cursor, "CURSOR_EXPIRED"),
        (ADDED, "junk", "INVALID_INPUT"),
        ("subscription { nothing }", None, "INVALID_INPUT"),
    ):
        with subscribe(project, transport, query, after=after) as results:
            assert [first_error(result)[0] for result in results] == [code]


def test_nested_fields_are_read_again_for_each_event(project):
    report = project.submit()
    with subscribe(project, MODERN, CHANGED, after=stream_cursor(project)) as results:
        history = []
        for status in ("ACKNOWLEDGED", "RESOLVED"):
            project.http.patch(f"/api/feedback/{report}", json={"status": status})
            history.append({"status": status})
            assert next_of_kind(results, "UPDATED")["feedback"] == {"status": status, "history": history}
        project.http.delete(f"/api/feedback/{report}")
        assert next_of_kind(results, "DELETED") == {"kind": "DELETED", "feedbackId": report, "feedback": None}


def test_the_summary_comes_at_once_and_again_when_it_changes(project):
    with subscribe(project, MODERN, "subscription { feedbackSummary { total bySeverity { count } } }") as results:
        assert events(results, 1)[0]["total"] == 0
        project.submit(severity="low")
        assert events(results, 1) == [{"total": 1, "bySeverity": [{"count": 1}, {"count": 0}, {"count": 0}]}]


def test_shared_renderings_never_reach_the_wrong_subscriber(project, new_project):
    other = new_project(project.server)
    query = "subscription($more: Boolean!) { feedbackAdded { feedbackId kind @include(if: $more) } }"
    with (
        subscribe(project, SSE, query, more=True) as more,
        subscribe(project, MODERN, query, more=False) as less,
        subscribe(other, MODERN, query, more=False) as elsewhere,
    ):
        ours, theirs = project.submit(), other.submit()
        assert events(more, 1) == [{"feedbackId": ours, "kind": "ADDED"}]
        assert events(less, 1) == [{"feedbackId": ours}]
        assert events(elsewhere, 1) == [{"feedbackId": theirs}]


def test_a_report_sent_right_after_many_subscriptions_reaches_them_all(project):
    """The subscriptions are still waiting to read the event log's head when the report is committed."""
    project.submit("before")

    async def subscribe_and_submit():
        async with connect(socket_url(project.server), subprotocols=[MODERN], proxy=None) as socket:
            await socket.send(json.dumps({"type": "connection_init", "payload": project.auth("admin")}))
            submit = 'mutation { submitFeedback(input: {category: OBSERVATION, description: "behind"}) { id } }'
            for number, query in enumerate([ADDED] * 99 + [submit]):
                await socket.send(json.dumps({"type": "subscribe", "id": str(number), "payload": {"query": query}}))
            async with asyncio.timeout(30):
                return [await socket.recv() for _ in range(102)]

    assert sum('"description":"behind"' in message for message in asyncio.run(subscribe_and_submit())) == 99


def test_revoking_a_key_ends_its_streams(project):
    with ExitStack() as stack:
        streams = {accept: stack.enter_context(subscribe(project, accept, ADDED)) for accept in (SSE, MULTIPART)}
        sockets = {protocol: stack.enter_context(open_socket(project.server, protocol)) for protocol in PROTOCOLS}
        for protocol, socket in sockets.items():
            socket.init(project.auth("read")).start("1", ADDED)
            streams[protocol] = socket.results()
        report = project.submit()
        assert all(ids(results, 1) == [report] for results in streams.values())
        # Revoke it in the database, as another process would.
        project.server.sql("UPDATE api_keys SET revoked_at = now() WHERE id = %s", [project.key_ids["read"]])
        for transport in (SSE, MULTIPART):
            assert [first_error(result)[0] for result in streams[transport]] == ["UNAUTHENTICATED"]
        for protocol in PROTOCOLS:
            assert [first_error(result)[0] for result in sockets[protocol].results()] == ["UNAUTHENTICATED"]
            assert sockets[protocol].close_code() == 4403


def test_streams_end_when_the_server_stops(start_server, new_project):
    project = new_project(server := start_server())
    with subscribe(project, SSE, ADDED) as streamed, subscribe(project, MODERN, ADDED) as socket:
        report = project.submit()
        assert ids(streamed, 1) == ids(socket, 1) == [report]
        assert server.stop() == 0
        assert [first_error(result)[0] for result in streamed] == ["UNAVAILABLE"]
        with pytest.raises(ConnectionClosed) as closed:
            next(socket)
    assert closed.value.rcvd.code == 1012
    assert "graceful shutdown exceeded" not in server.log
    assert "Traceback" not in server.log


def test_a_transaction_that_began_earlier_does_not_move_the_start_of_a_stream(project):
    project.grouped(earlier := project.submit())

    async def start(ctx):
        async with ctx.db.transaction() as session:
            before, called_at = await log_state(session, project.id), datetime.now(UTC)
            project.submit("after the call")
            await lock_project(session, project.id)
            await log_reports(session, project.id, EventKind.UPDATED, {UUID(earlier): Status.NEW})
        async with ctx.db.session() as session:
            position = await position_at(session, project.id, await log_state(session, project.id), called_at)
        return position.seq - before.last_seq

    assert project.run(start) == 0


def test_a_slow_round_trip_does_not_move_the_start_of_a_stream(project, monkeypatch):
    called_at, fetch = datetime.now(UTC), Session.fetch_tuples
    project.submit()

    async def fetch_late(*arguments, **options):
        await asyncio.sleep(0.5)
        return await fetch(*arguments, **options)

    async def start(ctx):
        async with ctx.db.session() as session:
            state = await log_state(session, project.id)
            monkeypatch.setattr(Session, "fetch_tuples", fetch_late)
            return await position_at(session, project.id, state, called_at)

    assert project.run(start).seq == 0
