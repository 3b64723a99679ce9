"""Every triage operation of every interface is cut off by `kill -9` as it logs its events, and then sent again."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from domain.feedback.events import Position
from tests.changes.helpers import report_states
from tests.graphql_api.clients import ISSUE_EVENTS, SSE, events, stream_cursor, subscribe
from tests.guarantees.operations import INTERFACES, populate, with_ids
from tests.issues.helpers import rows
from tests.support.marks import with_slow
from tests.support.servers import eventually

REPORT_EVENTS = "subscription ($after: String) { feedbackChanged(after: $after) { cursor feedbackId } }"


def states(project):
    issues = """
        SELECT i.id::text, i.status, i.assignee, i.merged_into, i.count, count(a.kind) FROM issues i
        LEFT JOIN issue_activity a ON a.project_id = i.project_id AND a.issue_id = i.id AND a.kind = 'comment'
        WHERE i.project_id = %(project)s GROUP BY i.project_id, i.id
    """
    return report_states(project) | {id: tuple(state) for id, *state in rows(project, issues)}


def changes_since(project, before, cursor):
    """Return the ids of the rows that changed. Check that streams from the cursor name each, in the log's order."""
    changed = {id for id, state in states(project).items() if state != before.get(id)}
    start, named = Position.from_cursor(cursor, project.id, "after").seq, set()
    for query, column, field in [(REPORT_EVENTS, "feedback_id", "feedbackId"), (ISSUE_EVENTS, "issue_id", "issueId")]:
        log = f"SELECT seq FROM events WHERE project_id = %(project)s AND {column} IS NOT NULL AND seq > {start}"
        if logged := sorted(seq for (seq,) in rows(project, log)):
            with subscribe(project, SSE, query, after=cursor) as results:
                streamed = events(results, len(logged))
            assert [Position.from_cursor(event["cursor"], project.id, "after").seq for event in streamed] == logged
            named |= {event[field] for event in streamed}
    assert changed <= named
    return changed


@pytest.mark.parametrize("interface", with_slow(INTERFACES, "rest", "mcp"))
def test_no_change_is_stored_without_its_event(start_server, new_project, interface):
    server = start_server()
    send, operations = INTERFACES[interface]
    # REST's second prefix has the same handlers. A rejected suggestion changes no issue.
    operations = [each for scopes, each in operations if scopes == "triage" and "/v1/" not in str(each)]
    operations = [each for each in operations if "reject" not in str(each)]

    def prepare(operation):
        project = populate(new_project(server))
        # The access tests delete no real comment, since only its author or an admin may.
        query = "SELECT id FROM issue_activity WHERE project_id = %(project)s AND kind = 'comment'"
        [(comment,)] = rows(project, query)
        text = re.sub(
            r'(comments/|deleteComment\(id: \\")0', rf"\g<1>{comment}", json.dumps(with_ids(operation, project))
        )
        return project, json.loads(text), states(project), stream_cursor(project)

    with ThreadPoolExecutor(len(operations)) as threads, psycopg.connect(server.database_url) as holder:
        cases = list(threads.map(prepare, operations))
        holder.execute("LOCK events IN SHARE MODE")
        sent = [threads.submit(send, project.http, operation) for project, operation, *_ in cases]
        eventually(lambda: len(server.blocked_by(holder)) >= sum(not one.done() for one in sent))
        server.kill()
    server.start()

    for project, operation, before, cursor in cases:
        changes_since(project, before, cursor)
        answer = send(project.http, operation)
        assert changes_since(project, before, cursor), (operation, answer)
