"""Work that version 0.2 left unfinished, or that could still be undone, goes on after the upgrade."""

from uuid import UUID

import psycopg

from db.migrations import migrate, migration_transaction, upgrade
from tests.issues.helpers import issue, update
from tests.support.servers import eventually

DISMISSED, INTERRUPTED, SURVIVOR, MERGED, CHANGE = (str(UUID(int=number)) for number in range(1, 6))
# Each issue has one report, with the same id. The first was dismissed by a bulk change at event 10, the second was
# resolved just before a crash, and the fourth was merged into the third, which took its note.
FILL = f"""
    INSERT INTO projects (id, name) OVERRIDING SYSTEM VALUE VALUES (7, 'old');
    INSERT INTO event_heads (project_id, epoch, last_seq) VALUES (7, 1, 20);
    CREATE TEMPORARY TABLE given AS SELECT id::uuid, n, status FROM (VALUES
        ('{DISMISSED}', 1, 'dismissed'), ('{INTERRUPTED}', 2, 'new'), ('{SURVIVOR}', 3, 'new'), ('{MERGED}', 4, 'new')
    ) AS each (id, n, status);
    INSERT INTO mcp_feedback (
        project_id, id, issue_id, seq, status, category, severity, session_id, client_type, description,
        context, repairs
    ) SELECT 7, id, id, n, status, 'tool_error', 'low', 's', 'c', 'x', '{{}}', '{{}}' FROM given;
    INSERT INTO issues (project_id, id, number, revision, title, category, status, severity, count, session_count)
    SELECT 7, id, n, n, 'Mine', 'tool_error', status, 'low', 1, 1 FROM given;
    INSERT INTO patterns (project_id, id, issue_id, key, marks, rules_version, lookup_keys, terms, weights)
    SELECT 7, n, id, n, '{{}}', 1, '{{}}', '{{}}', '{{}}' FROM given;
    INSERT INTO pattern_members (project_id, feedback_id, seq, pattern_id, rules_version, rule)
    SELECT 7, id, n, n, 1, 'first' FROM given;
    INSERT INTO issue_tallies (project_id, issue_id, kind, value, reports, days)
    SELECT 7, id, 'session', 's', 1, jsonb_build_object((now() AT TIME ZONE 'UTC')::date, 1) FROM given;

    UPDATE issues SET closed_seq = 10, status_change_id = '{CHANGE}', assignee = 'ann' WHERE id = '{DISMISSED}';
    INSERT INTO status_history (project_id, feedback_id, seq, changed_by, status, change_id, with_issue)
    VALUES (7, '{DISMISSED}', 12, 'owner', 'dismissed', '{CHANGE}', true);
    INSERT INTO changes (project_id, id, subject, changed_by, changed) VALUES (7, '{CHANGE}', 'issues', 'owner', 1);
    INSERT INTO issue_states (
        project_id, change_id, issue_id, activity_before, activity_after, had_open_reports, status_columns, title, links
    ) VALUES (
        7, '{CHANGE}', '{DISMISSED}', 0, 0, true, '{{"status": "new", "regressed": false, "closed_seq": null}}', 'Mine',
        E'https://example.com/1\\nhttps://example.com/2'
    );

    UPDATE issues SET status = 'resolved', resolved_seq = 15, closed_seq = 15, passing_status = 'resolved',
        passing_through = 15, passing_by = 'owner' WHERE id = '{INTERRUPTED}';

    UPDATE issues SET public_note = 'Retry' WHERE id = '{SURVIVOR}';
    UPDATE issues SET merged_into = '{SURVIVOR}', title = '' WHERE id = '{MERGED}';
    INSERT INTO issue_merges (project_id, issue_id, parent_id, seq, merged_at, rule, title, public_note, gave_note)
    VALUES (7, '{MERGED}', '{SURVIVOR}', 18, now(), 'merged', 'Theirs', 'Retry', true)
"""


def test_old_changes_are_finished_and_can_be_undone(databases, new_database, start_server, new_project):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0022")
    with psycopg.connect(url) as connection:
        connection.execute(FILL)
    databases.shard_unmigrated(url)
    migrate(url)
    project = new_project(start_server(database_url=url), "old")

    eventually(lambda: project.report(INTERRUPTED)["status"] == "resolved")
    update(project, INTERRUPTED, "status: ACKNOWLEDGED")
    assert project.report(INTERRUPTED)["status"] == "acknowledged"

    assert project.http.post(f"/api/changes/{CHANGE}/undo").json() == {"restored": 1, "skipped": 0}
    undone = project.http.get(f"/api/issues/{DISMISSED}").json()
    assert (undone["status"], undone["assignee"], len(undone["links"])) == ("new", None, 2)
    assert project.report(DISMISSED)["status"] == "new"

    eventually(lambda: project.report(MERGED)["issue_id"] == SURVIVOR)
    returned = project.http.post(f"/api/issues/{MERGED}/unmerge").json()
    assert (returned["title"], returned["public_note"], returned["count"]) == ("Theirs", "Retry", 1)
    assert issue(project, SURVIVOR)["publicNote"] is None
