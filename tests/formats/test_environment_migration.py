"""A stored report takes the environment of its context, and stored calls are counted as before."""

import psycopg

from db.migrations import migrate, migration_transaction, upgrade
from tests.alerts.receivers import Receiver, add_receiver, wait_until_delivered
from tests.issues.helpers import grouped, issues

FILL = """
    INSERT INTO event_heads (project_id, epoch, last_seq) VALUES (1, 1, 20) ON CONFLICT DO NOTHING;
    INSERT INTO issues (project_id, id, number, revision, title, category, status, severity, count, session_count)
    VALUES (1, md5('')::uuid, 1, 1, 'Old', 'tool_error', 'new', 'low', 7, 1);
    INSERT INTO mcp_feedback (
        project_id, id, issue_id, seq, status, category, severity, session_id, client_type, description,
        context, repairs
    ) SELECT 1, gen_random_uuid(), md5('')::uuid, n, 'new', 'tool_error', 'low', 's', 'c', 'x', context, '{}'
    FROM unnest(ARRAY[
        '{"environment": "staging"}', '{"environment": " staging "}', '{"environment": "production"}',
        '{"environment": {"os": "linux"}}', '{"environment": ""}', '{}', '{"environment": "' || repeat('x', 257) || '"}'
    ]::jsonb[]) WITH ORDINALITY AS given (context, n);
    INSERT INTO feedback_counts VALUES (1, 'new', 'low', 'tool_error', 7);
    INSERT INTO feedback_hours VALUES (1, date_trunc('hour', now(), 'UTC'), 'low', 7);
    INSERT INTO tool_hours (project_id, hour, tool_name, calls, errors, durations)
    VALUES (1, date_trunc('hour', now(), 'UTC'), 'search', 5, 2, 5);
"""
# Grouping indexes this pattern again, as it does every one of earlier rules.
PATTERN = """
    INSERT INTO patterns (project_id, id, issue_id, key, marks, rules_version, lookup_keys, terms, weights)
    VALUES (1, 1, md5('')::uuid, 1, '{}', 1, '{}', '{}', '{}');
    INSERT INTO pattern_members (project_id, feedback_id, seq, pattern_id, rules_version, rule)
    SELECT 1, id, seq, 1, 1, 'same_template' FROM mcp_feedback;
"""
CONTEXTS = "SELECT context FROM mcp_feedback ORDER BY seq"
COUNTS = """query($filter: FeedbackFilter) {
    feedbackSummary(filter: $filter) { total } feedbackTrend(filter: $filter) { count }
}"""


def test_contexts_give_the_environment_and_issues_are_not_new_there(new_database, start_server, new_project):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0022")
    with psycopg.connect(url) as connection:
        before = connection.execute(FILL + PATTERN).execute(CONTEXTS).fetchall()
    migrate(url)
    project = new_project(start_server(database_url=url), "default")

    assert project.server.sql(CONTEXTS) == before
    named = [each["environment"] for each in project.get(sort="created_at_asc")["items"]]
    assert named == ["staging", "staging", "production", None, None, None, None]
    for environment, count in (("staging", 2), ("production", 1), (None, 7)):
        counts = project.graphql(COUNTS, filter={"environment": environment})
        assert counts["feedbackSummary"]["total"] == sum(point["count"] for point in counts["feedbackTrend"]) == count
        assert len(issues(project, f'filter: {{environment: "{environment or ""}"}}')) == 1
    assert project.graphql("{ issues { nodes { environments { value count } } } toolHealth { calls errors } }") == {
        "issues": {
            "nodes": [{"environments": [{"value": "staging", "count": 2}, {"value": "production", "count": 1}]}]
        },
        "toolHealth": [{"calls": 5, "errors": 2}],
    }

    with Receiver().start() as receiver:
        add_receiver(project, receiver)
        for environment, alerts in (("staging", []), ("production", []), (None, []), ("qa", ["issue.new"])):
            _, joined = grouped(project, "x", category="tool_error", severity="low", environment=environment)
            wait_until_delivered(project)
            assert ([each["id"] for each in issues(project)], receiver.types()) == ([joined], alerts)
