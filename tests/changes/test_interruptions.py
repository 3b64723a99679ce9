"""A bulk change or an undo that is interrupted keeps its finished chunks, and skips no event."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import pairwise

import httpx2
import psycopg

from domain.issues.bulk import ISSUES_PER_CHUNK
from tests.changes.helpers import bulk, imported, issue_states, report_states, states, try_bulk, undo
from tests.graphql_api.clients import SSE, events, post, stream_cursor, subscribe
from tests.issues.helpers import rows
from tests.support.servers import eventually

# Five of these fill a chunk.
LARGE = {"description": "x" * 100_000, "problem_key": "large"}


@contextmanager
def stalled_at(project, table, id, request):
    """Send the request, and yield its future and its backend's pid once it has reached this row, which is locked."""
    with ThreadPoolExecutor(1) as thread, psycopg.connect(project.database_url) as holder:
        holder.execute(f"SELECT FROM {table} WHERE project_id = %s AND id = %s FOR UPDATE", [project.id, id])
        future = thread.submit(request)
        [pid, *_] = eventually(lambda: project.server.blocked_by(holder), every=0.02)
        yield future, pid


def failing_at(project, table, id, request):
    with stalled_at(project, table, id, request) as (future, pid):
        project.server.sql("SELECT pg_cancel_backend(%s::int)", [pid])
        return future.result()


def count_by_status(project):
    return {status: count for status, count in project.get("/summary")["by_status"].items() if count}


def test_a_change_and_an_undo_that_fail_say_how_far_they_got(project):
    ids = imported(project, [LARGE] * 12)
    before = states(project)
    mutation = "mutation { bulkUpdateFeedback(filter: {status: NEW}, status: RESOLVED) { updated } }"

    [error] = failing_at(project, "mcp_feedback", ids[-1], lambda: post(project, mutation))["errors"]

    details = error["extensions"]
    assert (details["code"], details["updated"]) == ("UNAVAILABLE", 10)
    assert f"after 10 of the reports. Change {details['changeId']} can be undone." in error["message"]
    assert count_by_status(project) == {"new": 2, "resolved": 10}

    path = f"/api/changes/{details['changeId']}/undo"
    error = failing_at(project, "mcp_feedback", max(ids[:10]), lambda: project.http.post(path)).json()
    assert (error["code"], error["restored"]) == ("UNAVAILABLE", 5)
    assert project.http.post(path).json()["restored"] == 5
    assert states(project) == before


def test_a_change_to_issues_that_fails_says_how_far_it_got(project):
    imported(project, [{"problem_key": str(number)} for number in range(ISSUES_PER_CHUNK + 1)])
    before, last = states(project), max(issue_states(project))

    error = failing_at(
        project, "issues", last, lambda: try_bulk(project, "issues", filter={"status": "new"}, assignee="a")
    )

    assert (error["code"], error["updated"]) == ("UNAVAILABLE", ISSUES_PER_CHUNK)
    assert undo(project, error) == {"restored": ISSUES_PER_CHUNK, "skipped": 0}
    assert states(project) == before


def test_only_the_reports_that_were_counted_are_changed(project):
    ids = imported(project, [LARGE] * 6 + [{"status": "resolved"}])
    change = {"filter": {"status": "new"}, "status": "dismissed", "expected_count": 6}
    with stalled_at(project, "mcp_feedback", ids[0], lambda: bulk(project, "reports", **change)) as (future, _):
        project.server.sql("UPDATE mcp_feedback SET status = 'new' WHERE id = %s", [ids[-1]])
    assert (future.result()["updated"], report_states(project)[ids[-1]]) == (6, ("new", None))


def test_a_server_that_is_killed_midway_leaves_a_change_that_can_be_undone(start_server, new_project):
    project = new_project(server := start_server())
    ids = imported(project, [LARGE | {"status": status} for status in ("new", "acknowledged")] * 6)
    before, cursor = states(project), stream_cursor(project)

    def killed_at(id, request):
        with stalled_at(project, "mcp_feedback", id, request) as (future, _):
            server.kill()
        # A slow request about an issue may have answered, and left the stalled chunk to the background job.
        with suppress(httpx2.TransportError):
            future.result()
        server.start()

    selection = {"filter": {"status": ["new", "acknowledged"]}}
    killed_at(ids[-1], lambda: bulk(project, "reports", **selection, status="dismissed"))
    [change] = project.http.get("/api/changes").json()["items"]
    assert change["changed"] == count_by_status(project)["dismissed"] == 10
    assert undo(project, {"change_id": change["id"]}) == {"restored": 10, "skipped": 0}
    assert states(project) == before

    # The background job finishes passing on an issue's status, as part of the same change.
    killed_at(ids[-1], lambda: bulk(project, "issues", **selection, status="resolved"))
    eventually(lambda: count_by_status(project) == {"resolved": 12})
    change = {"change_id": project.http.get("/api/changes").json()["items"][0]["id"]}
    killed_at(ids[-1], lambda: undo(project, change))
    eventually(lambda: states(project) == before)

    query = "subscription ($after: String) { feedbackChanged(after: $after) { feedbackId } }"
    with subscribe(project, SSE, query, after=cursor) as results:
        streamed = [event["feedbackId"] for event in events(results, 44)]
    assert streamed == [*ids[:10], *streamed[10:20], *ids, *streamed[32:]]
    assert (sorted(streamed[10:20]), sorted(streamed[32:])) == (sorted(ids[:10]), sorted(ids))


def test_changes_and_undos_at_once_are_logged_in_the_order_of_commit(project):
    ids = imported(project, [{"problem_key": key} for key in "ab" * 5])
    cursor = stream_cursor(project)
    selection = {"filter": {"since": "2020-01-01T00:00:00Z"}}

    def change_and_undo(subject, status):
        for _ in range(5):
            undo(project, bulk(project, subject, **selection, status=status))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(change_and_undo, ["reports", "issues"] * 2, ["resolved", "dismissed", "new", "acknowledged"]))

    columns = "feedback_id::text, status_before, status_after"
    log = rows(
        project, f"SELECT {columns} FROM events WHERE project_id = %(project)s AND kind = 'updated' ORDER BY seq"
    )
    log = [event for event in log if event[0]]
    for id, (status, _) in report_states(project).items():
        steps = [(None, "new"), *(event[1:] for event in log if event[0] == id), (status, None)]
        assert all(earlier[1] == later[0] for earlier, later in pairwise(steps))
    assert len(log) >= 2 * len(ids)
    query = "subscription ($after: String) { feedbackChanged(after: $after) { feedbackId } }"
    with subscribe(project, SSE, query, after=cursor) as results:
        assert [event["feedbackId"] for event in events(results, len(log))] == [event[0] for event in log]
