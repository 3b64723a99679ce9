"""Reports that a release imported get their state as the start of their history."""

import psycopg

from db.migrations import migrate, migration_transaction, upgrade

FILL = """
    INSERT INTO mcp_feedback (
        project_id, id, seq, status, resolution_notes, category, severity, session_id, client_type, description,
        context, repairs
    )
    SELECT 1, gen_random_uuid(), *, 'tool_error', 'low', 's', 'c', 'x', '{}', '{}'
    FROM (VALUES (1, 'new', NULL), (2, 'new', 'A note'), (3, 'resolved', NULL), (4, 'dismissed', NULL)) AS given;
    INSERT INTO status_history (project_id, feedback_id, seq, changed_by, status)
    SELECT 1, id, 5, 'owner', status FROM mcp_feedback WHERE seq = 4
"""


def test_only_a_state_that_no_history_explains_is_added(new_database):
    with migration_transaction(url := new_database()) as migrating:
        upgrade(migrating, "0007")
    with psycopg.connect(url) as connection:
        connection.execute(FILL)
    migrate(url)
    with psycopg.connect(url) as connection:
        history = connection.execute("SELECT changed_by, status, resolution_notes FROM status_history ORDER BY seq")
        assert history.fetchall() == [
            ("import", "new", "A note"),
            ("import", "resolved", None),
            ("owner", "dismissed", None),
        ]
