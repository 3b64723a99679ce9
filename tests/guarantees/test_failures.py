"""No acknowledged report is lost, and no event is skipped, when a process or connection fails."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import psycopg
import pytest

from db.embedded import embedded_postgres
from tests.graphql_api.clients import stream_cursor
from tests.guarantees.traffic import Traffic
from tests.support.pooler import pgbouncer
from tests.support.servers import eventually

REPORT = {"category": "observation", "description": "x"}


@pytest.fixture
def own_postgres(ram_folder):
    """Start a Postgres that the test may kill or suspend. It restarts by itself after a crash."""
    with embedded_postgres(ram_folder) as url:

        def processes():
            pid = (ram_folder / "postgres/data/postmaster.pid").read_text().split()[0]
            postmaster = psutil.Process(int(pid))
            return [postmaster, *postmaster.children()]

        yield url, processes


def signal_all(processes, number):
    for process in processes:
        try:
            process.send_signal(number)
        except psutil.NoSuchProcess:
            continue


def test_under_load_through_a_killed_server_a_crashed_postgres_and_a_dropped_listener(
    own_postgres, start_server, new_project
):
    url, postgres_processes = own_postgres
    server = start_server("--workers", 2, database_url=url)
    project = new_project(server)
    listeners = "FROM pg_stat_activity WHERE query LIKE 'LISTEN%'"

    with Traffic(project, stream_cursor(project)).running(to=[server], listen_on=server) as traffic:
        server.kill()
        server.start()
        traffic.wait_for_more()

        signal_all(postgres_processes(), signal.SIGKILL)
        traffic.wait_for_more(200)

        eventually(lambda: server.sql(f"SELECT count(*) {listeners}") == [(2,)])
        server.sql(f"SELECT pg_terminate_backend(pid) {listeners}")
        traffic.wait_for_more()

        server.workers()[0].kill()
        traffic.wait_for_more()


def test_a_database_that_stops_answering_gives_503_and_the_service_recovers(own_postgres, start_server, new_project):
    url, postgres_processes = own_postgres
    project = new_project(start_server(database_url=url))
    project.submit()
    frozen = postgres_processes()
    signal_all(frozen, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as threads:
            refused = threads.submit(project.http.post, "/api/feedback", json=REPORT)
            probes = [project.http.get(probe).status_code for probe in ("/healthz", "/readyz")]
    finally:
        signal_all(frozen, signal.SIGCONT)

    assert (refused.result().status_code, refused.result().json()["code"], probes) == (503, "UNAVAILABLE", [200, 503])
    assert "retry-after" in refused.result().headers
    eventually(project.server.is_ready)
    assert project.report(project.submit("after"))["description"] == "after"


def test_no_request_fails_for_connections_that_the_database_has_closed(start_server, new_project):
    project = new_project(start_server())
    project.submit()
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    project.server.sql(f"SELECT pg_terminate_backend(pid, 10000) {others}")

    project.submit()
    assert project.get()["total"] == 2


def test_a_graceful_stop_commits_and_acknowledges_what_it_has_taken(start_server, new_project):
    server = start_server()
    project = new_project(server)

    with ThreadPoolExecutor() as threads, psycopg.connect(server.database_url) as blocker:
        blocker.execute("SELECT FROM event_heads WHERE project_id = %s FOR UPDATE", [project.id])
        taken = threads.submit(project.submit)
        eventually(lambda: server.blocked_by(blocker, "jsonb_to_recordset"))
        server.process.terminate()
        eventually(server.port_is_free)
        blocker.rollback()

    assert server.process.wait(60) == 0
    assert server.sql("SELECT id::text FROM mcp_feedback") == [(taken.result(),)]


def test_separate_servers_behind_pgbouncer_behave_as_one(new_database, start_server, new_project):
    direct = new_database()
    with pgbouncer(direct) as pooled:
        starting = [start_server(database_url=pooled, wait=False) for _ in range(2)]
        first, second = (server.wait_until_ready() for server in starting)
        project = new_project(first)

        with Traffic(project, stream_cursor(project)).running(to=[first, second], listen_on=second) as traffic:
            traffic.wait_for_more(200)
        assert traffic.statuses == {202}
        eventually(lambda: project.get()["items"][0]["issue_id"])
        report = project.submit(idempotency_key="once")
        repeat = httpx2.post(
            f"{second.url}/api/feedback", json=REPORT | {"idempotency_key": "once"}, headers=project.auth("admin")
        )
        assert repeat.json()["id"] == report

        project.graphql("mutation ($id: ID!) { revokeKey(id: $id) }", id=project.key_ids["read"])
        eventually(lambda: httpx2.get(f"{second.url}/api/feedback", headers=project.auth("read")).status_code == 401)
        assert [first.stop(), second.stop(), first.log + second.log] == [0, 0, ""]
