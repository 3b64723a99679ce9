"""Many `toolHealth` subscriptions in one project."""

import time
from contextlib import ExitStack

import psycopg

from tests.calls.samples import ago, call, send
from tests.graphql_api.clients import MODERN, events, open_socket, subscribe
from tests.support.servers import eventually

LIVE = "subscription ($filter: CallFilter) { toolHealth(filter: $filter) { calls } }"


def test_idle_subscriptions_share_one_poll_and_delay_no_other_project(start_server, new_project):
    # On the shared server, jobs read the same table for other tests' projects.
    server = start_server()
    project, other = new_project(server), new_project(server)
    issue_id = other.grouped(other.submit())["issue_id"]
    with ExitStack() as stack:
        sockets = [stack.enter_context(open_socket(server)).init(project.auth("read")) for _ in range(5)]
        for number in range(500):
            sockets[number // 100].start(number, LIVE, filter={"release": f"r{number}"})
        for socket in sockets:
            assert events(socket.results(), 100) == [[]] * 100

        # The lock makes each poll wait, so that they can be counted.
        with psycopg.connect(server.database_url) as holder:
            holder.execute("LOCK tool_hours")
            polls = eventually(lambda: server.blocked_by(holder))
            time.sleep(1.5)
            assert other.graphql("query ($id: ID!) { issue(id: $id) { similar { id } } }", id=issue_id)
            assert server.blocked_by(holder) == polls
            assert len(polls) == 1

        send(project, [call(release="r499")])
        assert sockets[-1].receive() == {"id": 499, "type": "next", "payload": {"data": {"toolHealth": [{"calls": 1}]}}}


def test_a_subscription_to_an_earlier_period_sees_its_late_calls(project):
    with subscribe(project, MODERN, LIVE) as recent:
        assert events(recent, 1) == [[]]
        with subscribe(project, MODERN, LIVE, filter={"since": ago(days=20), "before": ago(days=9)}) as earlier:
            assert events(earlier, 1) == [[]]
            send(project, [call(started_at=ago(days=10))])
            assert events(earlier, 1) == [[{"calls": 1}]]
        send(project, [call(), call()])
        assert events(recent, 1) == [[{"calls": 2}]]
