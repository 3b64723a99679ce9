"""Alert targets become rules, with a name, a filter and types. Alerts say their environment."""

from alembic import op

revision = "0035"
down_revision = "0034"

_STATEMENTS = [
    # Until now, only the command line could add a target.
    """
    ALTER TABLE alert_targets ADD name text, ADD types text[], ADD filter jsonb NOT NULL DEFAULT '{}',
        ADD privileged boolean NOT NULL DEFAULT true, ADD last_delivered_at timestamptz,
        ADD summarized_at timestamptz NOT NULL DEFAULT now()
    """,
    """
    UPDATE alert_targets t SET name = format || '-' || (
        SELECT count(*)::text FROM alert_targets earlier WHERE earlier.project_id = t.project_id
            AND earlier.format = t.format AND (earlier.created_at, earlier.id) <= (t.created_at, t.id)
    )
    """,
    """
    UPDATE alert_targets SET filter = ('{"min_severity": "' || min_severity || '"}')::jsonb WHERE min_severity <> 'low'
    """,
    """
    UPDATE alert_targets t SET last_delivered_at = (
        SELECT max(tried_at) FROM alerts a WHERE a.project_id = t.project_id AND a.target_id = t.id
    ) WHERE last_error IS NULL
    """,
    """
    ALTER TABLE alert_targets ALTER name SET NOT NULL, ALTER filter DROP DEFAULT, ALTER privileged DROP DEFAULT,
        DROP min_severity
    """,
    "CREATE UNIQUE INDEX alert_targets_name ON alert_targets (project_id, name)",
    "ALTER TABLE alerts ADD environment text, ADD week date",
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
