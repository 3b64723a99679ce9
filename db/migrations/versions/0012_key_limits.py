"""The key that sent each report, and the limits of a key."""

from alembic import op

revision = "0012"
down_revision = "0011"

_CHANGES = """
ALTER TABLE api_keys
    ADD rate_limit integer,
    ADD daily_alert_limit integer,
    ADD issues_counted bigint NOT NULL DEFAULT 0,
    ADD counted_on date;
ALTER TABLE mcp_feedback ADD key_id uuid;
CREATE INDEX mcp_feedback_key ON mcp_feedback (project_id, key_id, created_at, seq) WHERE key_id IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
