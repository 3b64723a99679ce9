"""Indexes for three filters of reports, the sender of each idempotency key, and no tool name from a deleted report."""

from alembic import op

revision = "0028"
down_revision = "0027"

_REPORTS = "mcp_feedback f WHERE f.project_id = i.project_id AND f.issue_id = i.id"
_STATEMENTS = [
    # The CASE spares most names the regular expression.
    r"""
    CREATE FUNCTION bare_tool_name(name text) RETURNS text IMMUTABLE PARALLEL SAFE LANGUAGE sql
    RETURN CASE WHEN starts_with(name, 'mcp__') THEN regexp_replace(name, '^mcp__[\w-]{1,100}?__(?=.)', '')
        ELSE name END
    """,
    "DROP INDEX mcp_feedback_tool",
    """
    CREATE INDEX mcp_feedback_tool ON mcp_feedback (project_id, bare_tool_name(tool_name), created_at, seq)
    INCLUDE (tool_name)
    """,
    """
    CREATE INDEX mcp_feedback_symptom ON mcp_feedback (project_id, problem_symptom, created_at, seq)
    WHERE problem_symptom IS NOT NULL
    """,
    """
    CREATE INDEX mcp_feedback_problem_key ON mcp_feedback (project_id, problem_key, created_at, seq)
    WHERE problem_key IS NOT NULL
    """,
    "ALTER TABLE idempotency_keys ADD key_id uuid, ADD content_digest bytea",
    f"""
    UPDATE issues i SET tool_name = (SELECT tool_name FROM {_REPORTS} ORDER BY created_at, seq LIMIT 1)
    WHERE tool_name IS NOT NULL AND NOT EXISTS (SELECT FROM {_REPORTS} AND f.tool_name = i.tool_name)
    """,
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
