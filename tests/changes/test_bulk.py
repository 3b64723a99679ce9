"""Bulk changes to reports and issues: what they reach, what they refuse, and how they are undone."""

from datetime import timedelta

import pytest

from db.changes import prune_changes
from tests.changes.helpers import bulk, imported, issue_states, report_states, states, try_bulk, undo
from tests.graphql_api.clients import stream_cursor
from tests.issues.helpers import grouped, issue, issue_of, merge, rows, update
from tests.support.mcp import connect

NOTE_FIELDS = {"reports": ("resolution_notes", "expected_notes"), "issues": ("public_note", "expected_public_note")}
OPEN = {"status": "new"}


@pytest.fixture(params=NOTE_FIELDS)
def subject(request):
    return request.param


@pytest.fixture
def ids(project, subject):
    """Three reports, or the three issues that they make."""
    reports = imported(project, [{"problem_key": key} for key in "abc"])
    return reports if subject == "reports" else [issue_of(project, id) for id in reports]


def test_nothing_changes_unless_the_expected_number_match(project, subject, ids):
    before = states(project)
    for selection in ({"filter": OPEN}, {"ids": [*ids, "unknown"]}):
        for count in (0, 2, 4):
            error = try_bulk(project, subject, **selection, status="dismissed", expected_count=count)
            assert (error["code"], error["field"]) == ("INVALID_INPUT", "expected_count")
    assert states(project) == before

    assert (
        bulk(project, subject, filter=OPEN, exclude_ids=ids[:1], status="dismissed", expected_count=2)["updated"] == 2
    )
    assert [states(project)[id][0] for id in ids] == ["new", "dismissed", "dismissed"]


def test_a_dry_run_counts_the_notes_that_would_be_replaced(project, subject, ids):
    note, _ = NOTE_FIELDS[subject]
    bulk(project, subject, ids=ids[:1], **{note: "other"})
    bulk(project, subject, ids=ids[1:2], **{note: "same"})
    before, change = states(project), {"ids": [*ids, "unknown"], "status": "resolved", note: "same"}

    preview = bulk(project, subject, **change, dry_run=True)

    counts = {"updated": 3, "changed": 0, "notes_replaced": 1}
    assert preview == {**counts, "conflicts": [], "not_found": ["unknown"], "change_id": None}
    assert states(project) == before
    assert bulk(project, subject, **change) | {"change_id": None, "changed": 0} == preview


def test_a_note_is_not_replaced_by_someone_who_has_not_read_it(project, subject, ids):
    note, expected = NOTE_FIELDS[subject]
    path = f"/api/{'feedback' if subject == 'reports' else subject}/{ids[0]}"
    first = {note: "First\r\ntab", expected: None}
    assert project.http.patch(path, json=first).is_success
    assert project.http.patch(path, json=first).is_success, "A retry passes."

    second = {"status": "resolved", note: "Second tab", expected: ""}
    for error in (project.http.patch(path, json=second).json(), try_bulk(project, subject, ids=ids[:1], **second)):
        assert (error["code"], error["field"]) == ("INVALID_INPUT", expected)
    assert try_bulk(project, subject, ids=ids, **second)["field"] == expected
    assert project.http.get(path).json()["status"] == "new"
    bulk(project, subject, ids=ids[:1], **second | {expected: "First\ntab"})
    assert project.http.get(path).json()[note] == "Second tab"


@pytest.mark.parametrize(
    "body",
    [
        {"status": "resolved"},
        {"filter": OPEN},
        {"filter": {}, "status": "resolved"},
        {"filter": {"tool_name": " "}, "status": "resolved"},
        {"filter": OPEN | {"tool": "a"}, "status": "resolved"},
        {"filter": OPEN, "tool_name": "a", "status": "resolved"},
        {"filter": OPEN, "ids": ["a"], "status": "resolved"},
        {"filter": OPEN, "title": "One for all"},
    ],
)
def test_a_change_to_issues_that_could_reach_too_many_is_refused(project, body):
    assert try_bulk(project, "issues", **body)["code"] == "INVALID_INPUT"


def test_issues_that_began_after_the_cursor_are_left_alone(project):
    _, seen = grouped(project, "x", problem_key="seen")
    cursor = stream_cursor(project)
    grouped(project, "x", problem_key="seen")
    _, unseen = grouped(project, "x", problem_key="unseen")
    assert bulk(project, "issues", filter=OPEN, up_to=cursor, status="dismissed", expected_count=1)["updated"] == 1
    assert [issue(project, id)["status"] for id in (seen, unseen)] == ["DISMISSED", "NEW"]


def test_the_ids_of_merged_issues_mean_their_survivor(project):
    survivor, merged = (grouped(project, "x", problem_key=key)[1] for key in "ab")
    merge(project, survivor, merged)
    result = bulk(project, "issues", ids=[merged, survivor], assignee="robin")
    assert (result["updated"], result["not_found"]) == (1, [])


def test_undoing_a_dismissal_restores_the_reports_that_it_closed_and_those_that_came_since(project):
    states_at_import = [{}, {"status": "acknowledged"}, {"status": "resolved", "resolution_notes": "Mine."}]
    reports = imported(project, [{"problem_key": "a", **each} for each in states_at_import])
    before = states(project)
    change = bulk(project, "issues", ids=[issue_of(project, reports[0])], status="dismissed")
    late, issue_id = grouped(project, "x", problem_key="a")
    project.graphql(f'mutation {{ commentOnIssue(id: "{issue_id}", text: "Are we sure?") {{ id }} }}')
    assert report_states(project)[late] == ("dismissed", None)

    assert undo(project, change) == {"restored": 1, "skipped": 0}
    assert states(project) == before | {late: ("new", None)}
    assert undo(project, change) == {"restored": 0, "skipped": 1}


def test_undoing_a_reopening_does_not_close_the_issue_over_a_report_that_came_since(project):
    _, issue_id = grouped(project, "x", problem_key="a")
    update(project, issue_id, "status: RESOLVED")
    change = bulk(project, "issues", ids=[issue_id], status="new")
    grouped(project, "x", problem_key="a")
    before = states(project)
    assert (undo(project, change), states(project)) == ({"restored": 0, "skipped": 1}, before)


def test_undoing_the_dismissal_of_reports_leaves_no_repeat_dismissed(project):
    report_id, _ = grouped(project, "x", problem_key="a")
    change = bulk(project, "reports", ids=[report_id], status="dismissed")
    grouped(project, "x", problem_key="a")
    undo(project, change)
    assert {state[0] for state in states(project).values()} == {"new"}


def test_undoing_a_change_to_reports_restores_the_issue_that_followed_them(project):
    report_id, issue_id = grouped(project, "x", release="1.0")
    update(project, issue_id, 'status: RESOLVED, resolvedInRelease: "1.4.2"')
    before = states(project)
    change = bulk(project, "reports", ids=[report_id], status="new")
    assert issue(project, issue_id)["status"] == "NEW"
    undo(project, change)
    assert states(project) == before


def test_an_undo_brings_back_a_derived_title_and_keeps_no_copy_of_it(project):
    _, issue_id = grouped(project, "The reporter's own words")
    before = issue_states(project)
    undo(project, bulk(project, "issues", ids=[issue_id], title="Mine", links=["https://example.com/1"]))
    assert issue_states(project) == before
    for table in ("issue_states", "issue_activity"):
        assert "own words" not in str(rows(project, f"SELECT * FROM {table} WHERE project_id = %(project)s"))


def test_a_history_begins_with_the_imported_state(project):
    state = {"status": "resolved", "resolution_notes": "Long ago.", "updated_at": "2020-01-02T00:00:00Z"}
    closed, plain = imported(project, [state | {"created_at": "2020-01-01T00:00:00Z"}, {}])
    query = "query ($id: ID!) { feedback(id: $id) { history { at by status resolutionNotes } } }"
    [entry] = project.graphql(query, id=closed)["feedback"]["history"]
    assert entry.pop("at").startswith("2020-01-02")
    assert entry == {"by": "import", "status": "RESOLVED", "resolutionNotes": "Long ago."}
    assert project.graphql(query, id=plain)["feedback"]["history"] == []


def test_a_change_expires_after_a_day_and_is_then_pruned(project, subject, ids):
    old, recent = (bulk(project, subject, ids=[id], status="resolved")["change_id"] for id in ids[:2])
    for table, key in (("changes", "id"), ("issue_states", "change_id")):
        project.server.sql(f"UPDATE {table} SET created_at = now() - interval '24.1 hours' WHERE {key} = %s", [old])
    assert project.http.post(f"/api/changes/{old}/undo").status_code == 404

    async def prune(ctx):
        async with ctx.db.transaction() as session:
            await prune_changes(session, project.id, timedelta(hours=24), 1000)

    project.run(prune)
    for table, key in (("changes", "id"), ("issue_states", "change_id")):
        assert rows(project, f"SELECT {key}::text FROM {table} WHERE project_id = %(project)s") == [(recent,)]


def test_graphql_and_mcp_change_and_undo(project, subject, ids):
    before = states(project)
    field = "bulkUpdateFeedback" if subject == "reports" else "bulkUpdateIssues"
    arguments = f'filter: {{status: NEW}}, excludeIds: ["{ids[0]}"], expectedCount: 2, status: RESOLVED'
    change_id = project.graphql(f"mutation {{ done: {field}({arguments}) {{ changeId }} }}")["done"]["changeId"]
    assert project.graphql("{ recentChanges { id subject by changed } }")["recentChanges"] == [
        {"id": change_id, "subject": subject.upper(), "by": "admin", "changed": 2}
    ]
    undone = project.graphql(f'mutation {{ undoChange(id: "{change_id}") {{ restored skipped }} }}')["undoChange"]
    assert (undone, states(project)) == ({"restored": 2, "skipped": 0}, before)

    tool = "bulk_update_feedback" if subject == "reports" else "bulk_update_issues"
    with connect(f"{project.server.url}/mcp", project.keys["triage"]) as agent:
        assert agent.refusal(tool, filter=OPEN, status="resolved", expected_count=2).code == "INVALID_INPUT"
        change_id = agent.call(tool, filter=OPEN, status="resolved", expected_count=3)["change_id"]
        assert agent.call("list_changes")["items"][0]["id"] == change_id
        assert agent.call("undo_change", id=change_id) == {"restored": 3, "skipped": 0}
    assert states(project) == before


def test_a_status_that_the_sender_has_not_seen_is_left_alone(project, subject, ids):
    def send(chosen, status, **more):
        return try_bulk(project, subject, ids=chosen, status=status, **more)

    send(ids[:1], "dismissed")
    send(ids[1:2], "resolved")
    assert send(ids, "resolved", expected_statuses=["new"])["field"] == "expected_statuses"
    result = send(ids, "resolved", expected_statuses=["new"] * 3, expected_count=2)
    assert (result["updated"], result["changed"], result["conflicts"]) == (2, 1, ids[:1])
    assert send(ids[:1], "dismissed")["changed"] == 0

    project.http.post(f"/api/changes/{result['change_id']}/undo")
    listed = project.http.get("/api/changes").json()["items"]
    assert [(each["status"], each["example_id"], each["undone"]) for each in listed] == [
        ("resolved", ids[2], True),
        ("resolved", ids[1], False),
        ("dismissed", ids[0], False),
    ]
