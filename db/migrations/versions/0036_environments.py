"""Give reports, calls and keys an environment. A stored report takes that of its context, which stays as it is."""

import logging

import sqlalchemy
from alembic import op

revision = "0036"
down_revision = "0035"

# Progress is logged as a warning, which every command prints.
logger = logging.getLogger("backchannel")

_NAME = r"btrim(context ->> 'environment', E' \t\r\n')"
_IN_CONTEXT = f"""
    CASE WHEN jsonb_typeof(context -> 'environment') = 'string' AND length(context ->> 'environment') <= 256
        AND {_NAME} NOT IN ('', 'null') THEN {_NAME} END
"""
# The column joins these tables' primary keys, with the empty text in the rows that are there.
_KEYS = {
    "feedback_counts": "environment, status, severity, category",
    "feedback_hours": "environment, hour, severity",
    "call_hours": "release, hour, tool_name, client_type, environment",
    "tool_hours": "hour, tool_name, environment",
    "release_alerts": "release, tool_name, environment",
}
_NAMED = "mcp_feedback WHERE environment IS NOT NULL"
_COPY_FROM_CONTEXT = [
    # This rewrites the table and builds its indexes once. An UPDATE would add each row to every index, and bloat them.
    f"ALTER TABLE mcp_feedback ALTER environment TYPE text USING {_IN_CONTEXT}",
    f"""
    INSERT INTO feedback_counts (project_id, environment, status, severity, category, reports)
    SELECT project_id, environment, status, severity, category, count(*) FROM {_NAMED} GROUP BY 1, 2, 3, 4, 5
    """,
    f"""
    INSERT INTO feedback_hours (project_id, environment, hour, severity, reports)
    SELECT project_id, environment, date_trunc('hour', created_at, 'UTC'), severity, count(*) FROM {_NAMED}
    GROUP BY 1, 2, 3, 4
    """,
    # With these tallies, an issue is not new in the environments that have already reported it.
    f"""
    INSERT INTO issue_tallies (project_id, issue_id, kind, value, reports)
    SELECT project_id, issue_id, 'environment', environment, count(*) FROM {_NAMED} AND issue_id IS NOT NULL
    GROUP BY 1, 2, 4
    """,
    "ANALYZE mcp_feedback",
]
_INDEXES = [
    """
    CREATE INDEX mcp_feedback_environment
    ON mcp_feedback (project_id, environment, category, severity_rank, status, created_at, seq)
    WHERE environment IS NOT NULL
    """,
    "CREATE INDEX call_hours_environment ON call_hours (project_id, release, environment, hour)",
    "DROP INDEX issue_tallies_value",
    """
    CREATE INDEX issue_tallies_value ON issue_tallies (project_id, kind, value, issue_id)
    WHERE kind IN ('release', 'client', 'symptom', 'failure_kind', 'environment', 'last_day')
    """,
]


def upgrade() -> None:
    op.execute("SET LOCAL statement_timeout = 0")
    for table in ("mcp_feedback", "calls", "api_keys"):
        op.execute(f"ALTER TABLE {table} ADD environment text")
    for table, key in _KEYS.items():
        op.execute(f"""ALTER TABLE {table} ADD environment text COLLATE "C" NOT NULL DEFAULT ''""")
        op.execute(f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey")
        op.execute(f"ALTER TABLE {table} ADD CONSTRAINT {table}_pkey PRIMARY KEY (project_id, {key})")
    has_any = op.get_bind().scalar(sqlalchemy.text(f"SELECT true FROM mcp_feedback WHERE {_IN_CONTEXT} > '' LIMIT 1"))
    if has_any:
        logger.warning("Upgrading reports: copying their environments from their contexts.")
    for statement in [*(_COPY_FROM_CONTEXT if has_any else ()), *_INDEXES]:
        op.execute(statement)
