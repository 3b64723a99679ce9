"""Sampling weights, the links between a call's spans, the arrival of spans, and an index of the reports they make."""

from alembic import op

revision = "0038"
down_revision = "0037"


def upgrade() -> None:
    for column in ("weight integer", "ancestor_span_id bigint", "span_ids bigint[]"):
        op.execute(f"ALTER TABLE calls ADD COLUMN {column}")
    for table in ("call_hours", "tool_hours"):
        for column in ("calls_variance", "errors_variance"):
            op.execute(f"ALTER TABLE {table} ADD COLUMN {column} bigint NOT NULL DEFAULT 0")
    op.execute("""
        CREATE TABLE span_arrivals (
            project_id integer PRIMARY KEY, last_span_at timestamptz NOT NULL, last_call_at timestamptz
        )
    """)
    op.execute("""
        CREATE INDEX mcp_feedback_from_span ON mcp_feedback (project_id, observed_at)
        WHERE context ->> 'source' = 'opentelemetry'
    """)
