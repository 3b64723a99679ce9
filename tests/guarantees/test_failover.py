"""After a failover or a restore, a subscriber either resumes exactly or is told that it cannot."""

import signal
import subprocess
from contextlib import ExitStack
from itertools import islice

import pytest

from db.embedded.account import Account
from db.embedded.binaries import find_binaries
from domain.common.cursors import encode_cursor
from tests.graphql_api.clients import ADDED, ISSUE_EVENTS, MODERN, first_error, post, stream_cursor, subscribe
from tests.guarantees.replication import replicated_postgres
from tests.guarantees.traffic import Traffic
from tests.support.servers import eventually

BULK = (
    "mutation($upTo: String) { bulkUpdateFeedback(filter: {status: NEW}, upTo: $upTo, status: DISMISSED) { updated } }"
)


@pytest.fixture
def pair():
    with replicated_postgres() as started:
        yield started


def submit(project, count):
    """Submit reports that each make an issue, and wait until they have."""
    ids = [project.submit(problem_key=f"{project.get()['total']}") for _ in range(count)]
    project.grouped(ids[-1])
    return ids


def added(results, count):
    return [result["data"]["feedbackAdded"] for result in islice(results, count)]


def assert_resumes(project, cursor, ids):
    with subscribe(project, MODERN, ADDED, after=cursor) as results:
        assert [event["feedbackId"] for event in added(results, len(ids))] == ids


def assert_expired(project, cursor, query=ADDED):
    with subscribe(project, MODERN, query, after=cursor) as results:
        assert first_error(next(results)) == ("CURSOR_EXPIRED", "after")


def test_a_synchronous_failover_under_load_loses_no_report_and_no_event(pair, start_server, new_project):
    pair.make_synchronous()
    server = start_server(database_url=pair.url)
    project = new_project(server, database_url=pair.url)
    with Traffic(project, stream_cursor(project)).running(to=[server], listen_on=server) as traffic:
        pair.fail_over()
        traffic.wait_for_more(200)


def test_after_a_failover_that_loses_commits_no_subscriber_has_a_silent_gap(pair, start_server, new_project):
    listening, writing = start_server(database_url=pair.url, wait=False), start_server(database_url=pair.url)
    project = new_project(writing)
    watcher = new_project(listening.wait_until_ready(), project.name)
    start = stream_cursor(project)
    with ExitStack() as streams:
        live = streams.enter_context(subscribe(watcher, MODERN, ADDED, after=start))
        live_issues = streams.enter_context(subscribe(watcher, MODERN, ISSUE_EVENTS, after=start))
        narrow = streams.enter_context(subscribe(watcher, MODERN, ADDED, after=start, filter={"toolName": "rare"}))
        submit(project, 3)
        survived = added(live, 3)[-1]["cursor"]
        pair.stop_replication()
        submit(project, 3)
        lost = [added(live, 3)[-1]["cursor"], stream_cursor(project)]
        *_, last_issue_event = islice(live_issues, 6)

        # The listening server sees nothing until the new primary has used the lost numbers again.
        listening.process.send_signal(signal.SIGSTOP)
        try:
            pair.fail_over()
            eventually(writing.is_ready)
            later = [project.submit(tool_name="rare"), *submit(project, 8)]
        finally:
            listening.process.send_signal(signal.SIGCONT)

        assert [first_error(next(each))[0] for each in (live, live_issues)] == ["CURSOR_EXPIRED"] * 2
        assert added(narrow, 1)[0]["feedbackId"] == later[0]

    assert_resumes(project, survived, later)
    assert_expired(project, last_issue_event["data"]["issueEvents"]["cursor"], ISSUE_EVENTS)
    for cursor in lost:
        assert_expired(project, cursor)
        assert first_error(post(project, BULK, upTo=cursor))[0] == "CURSOR_EXPIRED"


def test_pg_restore_expires_only_the_cursors_that_it_goes_back_past(pair, start_server, new_project, tmp_path):
    def run(program, *arguments):
        subprocess.run([find_binaries(Account()) / program, "-d", pair.primary.url, *arguments], check=True, timeout=60)

    project = new_project(start_server(database_url=pair.primary.url))
    submit(project, 2)
    survived = stream_cursor(project)
    run("pg_dump", "-Fc", "-f", tmp_path / "dump")
    submit(project, 2)
    lost = stream_cursor(project)
    project.server.stop()
    run("pg_restore", "--clean", "--single-transaction", tmp_path / "dump")
    project.server.start()
    later = submit(project, 4)
    assert_resumes(project, survived, later)
    assert_expired(project, lost)


def test_a_cursor_without_a_stamp_has_expired(project):
    submit(project, 1)
    [head] = project.server.sql("SELECT epoch, last_seq FROM event_heads WHERE project_id = %s", [project.id])
    assert_expired(project, encode_cursor("stream", project.id, *head))
