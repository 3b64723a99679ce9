"""Streams follow the order of commit, and long jobs do not block intake."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise

import pytest

from db.feedback.events import lock_project, log_state
from db.feedback.pruning import prune_events
from db.feedback.write import insert_reports
from domain.common.identifiers import new_id
from domain.feedback.intake import NewReport, Submission
from tests.graphql_api.clients import ADDED, ISSUE_EVENTS, MODERN, SSE, events, first_error, stream_cursor, subscribe
from tests.guarantees.traffic import Traffic
from tests.issues.helpers import grouped, issues, merge, split, update
from tests.support.servers import eventually

BULK = 200_000


def new_report(description):
    return NewReport(new_id(), Submission.parse({"category": "observation", "description": description}), "s", "c", [])


def descriptions(results, count):
    return [event["feedback"]["description"] for event in events(results, count)]


def test_a_transaction_that_starts_first_and_commits_last_is_not_skipped(project):
    async def write_late(ctx):
        async with ctx.db.transaction() as session:
            await session.run_sql("SELECT pg_current_xact_id()")
            project.submit("began second")
            assert descriptions(results, 1) == ["began second"]
            await insert_reports(session, project.id, [new_report("began first")])

    with subscribe(project, MODERN, ADDED, after=stream_cursor(project)) as results:
        project.run(write_late)
        assert descriptions(results, 1) == ["began first"]


def test_a_write_cannot_overtake_one_that_has_its_number_but_has_not_committed(project):
    async def hold_open(ctx):
        async with ctx.db.transaction() as session:
            await insert_reports(session, project.id, [new_report("slow")])
            quick = asyncio.get_running_loop().run_in_executor(None, project.submit, "quick")
            eventually(lambda: project.server.blocked_by(session.driver, "jsonb_to_recordset"))
        await quick

    with subscribe(project, MODERN, ADDED, after=stream_cursor(project)) as results:
        project.run(hold_open)
        assert descriptions(results, 2) == ["slow", "quick"]


def test_a_page_and_the_stream_from_its_cursor_have_no_gap_and_no_overlap(project):
    page_query = "{ feedbackList(first: 1) { nodes { id } totalCount streamCursor } }"
    with Traffic(project, stream_cursor(project)).running(to=[project.server], listen_on=project.server) as traffic:
        pages = [project.graphql(page_query)["feedbackList"] for _ in range(25)]
        traffic.wait_for_more(20)

    assert len({page["totalCount"] for page in pages}) > 1
    for page in pages:
        with subscribe(project, SSE, ADDED, after=page["streamCursor"]) as results:
            boundary = [page["nodes"][0]["id"], *(event["feedbackId"] for event in events(results, 2))]
        assert boundary == traffic.received[page["totalCount"] - 1 :][:3]


def test_a_page_of_issues_and_the_events_after_it_give_the_final_list(project):
    def work():
        for tool in "abc":
            texts = ("Cache 1 is stale", "Cache 2 is stale", "Login hangs", "Disk is full")
            (moved, stale), _, (_, hangs), (doomed, _) = (grouped(project, text, tool_name=tool) for text in texts)
            merge(project, stale, hangs)
            merge(project, hangs, split(project, moved)["id"])
            project.graphql("mutation($id: ID!) { unmergeIssue(id: $id) { id } }", id=hangs)
            project.http.patch(f"/api/feedback/{moved}", json={"status": "dismissed"})
            update(project, stale, "status: RESOLVED")
            project.http.delete(f"/api/feedback/{doomed}")
        return grouped(project, "The last one")[1]

    pages = {}
    with ThreadPoolExecutor() as threads:
        working = threads.submit(work)
        while not working.done():
            page = project.graphql("{ issues(first: 100) { nodes { id status count } streamCursor } }")["issues"]
            pages[page["streamCursor"]] = page["nodes"]
    final = {each["id"]: {name: each[name] for name in ("id", "status", "count")} for each in issues(project)}

    assert len(pages) > 10
    for number, (cursor, nodes) in enumerate(pages.items()):
        listed = {node["id"]: node for node in nodes}
        with subscribe(project, (MODERN, SSE)[number % 2], ISSUE_EVENTS, after=cursor) as results:
            while working.result() not in listed:
                [event] = events(results, 1)
                assert (event["issueId"] not in listed) == (event["kind"] == "CREATED")
                listed[event["issueId"]] = event["issue"]
                if event["kind"] in ("MERGED", "DELETED"):
                    del listed[event["issueId"]]
        assert listed == final


def test_a_cursor_expires_only_once_an_event_after_it_is_pruned(project):
    too_old = stream_cursor(project)
    pruned = project.submit()
    project.grouped(pruned)
    at_the_edge = stream_cursor(project)

    async def prune_all(ctx):
        async with ctx.db.transaction() as session:
            await lock_project(session, project.id)
            await prune_events(session, project.id, timedelta(0), 1000)
            state = await log_state(session, project.id)
        return state.pruned_through == state.last_seq

    eventually(lambda: project.run(prune_all))
    project.submit("kept")

    with subscribe(project, MODERN, ADDED, after=too_old) as results:
        assert first_error(next(results)) == ("CURSOR_EXPIRED", "after")
    with subscribe(project, MODERN, ADDED, after=at_the_edge) as results:
        assert descriptions(results, 1) == ["kept"]


@pytest.mark.slow
def test_reports_are_accepted_all_through_a_bulk_update_of_200_000(start_server, new_project):
    project = new_project(start_server())
    project.server.sql(f"""
        INSERT INTO mcp_feedback (
            project_id, id, seq, category, severity, status, session_id, client_type, description, context, repairs
        )
        SELECT {project.id}, lpad(to_hex(n), 32, '0')::uuid, n,
            'observation', 'medium', 'new', 's', 'c', 'old', '{{}}', '{{}}'
        FROM generate_series(1, {BULK}) AS n;
        INSERT INTO feedback_counts VALUES ({project.id}, 'new', 'medium', 'observation', {BULK});
        UPDATE event_heads SET last_seq = {BULK} WHERE project_id = {project.id};
    """)
    update = {"filter": {"status": "new"}, "status": "resolved"}
    resolved_at_each_receipt = []

    with ThreadPoolExecutor() as threads:
        bulk = threads.submit(project.http.patch, "/api/feedback/bulk", json=update, timeout=170)
        eventually(lambda: project.get(status="resolved")["total"])
        while not bulk.done():
            project.submit("new")
            resolved_at_each_receipt.append(project.get("/summary")["by_status"]["resolved"])

    assert bulk.result().json()["updated"] == BULK
    assert project.get(status="new")["total"] == len(resolved_at_each_receipt)
    # Measured in the update's own progress, so that the check holds on a machine of any speed.
    assert max(after - before for before, after in pairwise(resolved_at_each_receipt)) <= BULK / 20
    assert len(set(resolved_at_each_receipt)) > 20
