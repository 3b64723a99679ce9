"""Large reports make no transaction long, and no reader costly."""

import io
import json
from contextlib import ExitStack
from datetime import timedelta

import psutil
import pytest

from domain.feedback.chunks import CHUNK_BYTES
from domain.transfer.rows import ReadOptions
from resolvers.feedback.transfer import import_feedback
from resolvers.runtime.retention import delete_older_than
from tests.graphql_api.clients import open_socket, stream_cursor
from tests.support.servers import eventually

SIZE = 240_000
RESOLVE = "mutation ($id: ID!) { updateIssue(id: $id, status: RESOLVED) { id } }"


def store(project, count, **fields):
    """Import copies of a report, and return their ids and their issue's id."""
    line = json.dumps({"category": "tool_error", "description": "Too much", "tool_name": "t"} | fields) + "\n"

    async def run(ctx):
        async for _ in import_feedback(ctx, io.BytesIO(line.encode() * count), ReadOptions()):
            pass

    project.run(run)
    rows = "SELECT id::text, issue_id::text FROM mcp_feedback WHERE project_id = %s ORDER BY seq DESC LIMIT %s"
    eventually(lambda: all(issue for _, issue in project.server.sql(rows, [project.id, count])), timeout=120)
    ids, issues = zip(*project.server.sql(rows, [project.id, count]), strict=True)
    assert len(ids) == count
    [issue] = set(issues)
    return list(ids), issue


def largest_commits(project):
    """Return, for each kind of event, the most reports that one transaction has changed."""
    commits = "SELECT kind, count(*) FROM events WHERE project_id = %s AND issue_id IS NULL GROUP BY kind, xmin::text"
    return dict(project.server.sql(f"SELECT kind, max(count) FROM ({commits}) c GROUP BY kind", [project.id]))


def final_count(project, issue_id):
    issue = project.http.get(f"/api/issues/{issue_id}").json()
    return None if issue["reports_following"] else issue["count"]


def bulk_update(project, **body):
    return project.http.patch("/api/feedback/bulk", json=body).json()["updated"]


def test_triage_and_grouping_rewrite_no_search_entry(project):
    entries = "SELECT ctid::text, xmin::text, length(lexemes) FROM feedback_search WHERE project_id = %s"
    report = project.submit("Too many numbers", context={"desk": "a", "numbers": list(range(12_000))})
    [stored] = project.server.sql(entries, [project.id])

    project.graphql(RESOLVE, id=project.grouped(report)["issue_id"])

    assert project.get(search="numbers", context='{"numbers": [11999]}', status="resolved")["total"] == 1
    assert project.server.sql(entries, [project.id]) == [stored]
    assert stored[2] < 10
    indexes = project.server.sql("SELECT indexdef FROM pg_indexes WHERE tablename = 'mcp_feedback'")
    assert all(" USING btree " in definition for (definition,) in indexes)


def test_every_job_commits_a_bounded_number_of_bytes(project):
    # This compresses to almost nothing, which must not hide its size.
    ids, issue = store(project, 7, observed_value="x" * SIZE)
    [small], other = store(project, 1, description="The disk is full", tool_name="other")

    assert bulk_update(project, ids=ids, status="acknowledged") == 7
    assert bulk_update(project, filter={"tool_name": "t"}, status="new") == 7
    # A change of this many chunks may be finished in the background.
    project.graphql(RESOLVE, id=issue)
    eventually(lambda: project.get(status="resolved")["total"] == 7)
    merge = "mutation ($ids: [ID!]!, $into: ID!) { mergeIssues(ids: $ids, into: $into) { id } }"
    project.graphql(merge, ids=[issue], into=other)
    eventually(lambda: final_count(project, other) == 8)
    project.graphql("mutation ($id: ID!) { unmergeIssue(id: $id) { id } }", id=issue)
    eventually(lambda: final_count(project, issue) == 7)
    split = "mutation ($ids: [ID!]!) { splitIssue(feedbackIds: $ids) { count } }"
    assert project.graphql(split, ids=ids[:5]) == {"splitIssue": {"count": 5}}
    assert project.http.delete(f"/api/feedback/{small}").is_success
    project.run(lambda ctx: delete_older_than(ctx.services, project.id, timedelta()))

    assert largest_commits(project) == dict.fromkeys(["added", "grouped", "updated", "deleted"], CHUNK_BYTES // SIZE)


@pytest.mark.parametrize("by", ["ids", "filter"])
def test_a_long_note_counts_towards_a_chunk(project, by):
    ids, _ = store(project, 12)
    chosen = {"ids": ids, "filter": {"tool_name": "t"}}[by]

    assert bulk_update(project, **{by: chosen}, status="resolved", resolution_notes="n" * 100_000) == 12
    assert largest_commits(project)["updated"] == CHUNK_BYTES // 100_000


def test_readers_load_only_what_they_can_use(start_server, new_project):
    project = new_project(server := start_server())
    start = stream_cursor(project)
    ids, issue = store(project, 60, observed_value="x" * SIZE)
    query = "subscription ($after: String) { feedbackAdded(after: $after) { feedback { id observedValue } } }"
    memory = psutil.Process(server.process.pid).memory_info
    before = memory().rss

    with ExitStack() as stack:
        sockets = [stack.enter_context(open_socket(server, max_queue=1, close_timeout=0)) for _ in range(10)]
        for socket in sockets:
            socket.init(project.auth("read")).start("1", query, after=start)
        # By the time that the last has read everything, the other nine have filled their sockets.
        for socket in sockets:
            socket.receive()
        assert [sockets[-1].receive()["payload"]["data"]["feedbackAdded"]["feedback"]["id"] for _ in ids[1:]] == ids[
            -2::-1
        ]
        assert memory().rss - before < 50_000_000

    # From here on, any statement that reads the large value fails.
    server.sql("ALTER TABLE mcp_feedback RENAME observed_value TO out_of_reach")
    page = "nodes { id ...More observedValue @skip(if: true) } edges { cursor node { status issue { id } } }"
    found = project.graphql(f"""
        {{ feedbackList {{ {page} }} issue(id: "{issue}") {{ feedback {{ {page} }} }}
           feedback(id: "{ids[0]}") {{ id }} }}
        fragment More on Feedback {{ text: description }}
    """)
    assert found["feedbackList"] == found["issue"]["feedback"]
    assert found["feedbackList"]["nodes"][0] == {"id": ids[0], "text": "Too much"}
    project.http.post("/login", data={"key": project.keys["read"]})
    for path in ("/feedback", f"/feedback/rows?ids={ids[0]}"):
        assert "Too much" in project.http.get(path).text
    assert project.http.get(f"/api/feedback/{ids[0]}").status_code == 500
