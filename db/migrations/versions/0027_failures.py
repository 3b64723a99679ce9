"""The fields in which a client describes a failed call. Nullable columns are added without rewriting the table."""

from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.execute("ALTER TABLE mcp_feedback ADD failure_kind text, ADD stack jsonb, ADD argument_types jsonb")
    op.execute("""
        CREATE INDEX mcp_feedback_failure ON mcp_feedback (project_id, failure_kind, created_at, seq)
        WHERE failure_kind IS NOT NULL
    """)
