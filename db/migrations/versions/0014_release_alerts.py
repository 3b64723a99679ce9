"""Alerts for releases, and an index of wishes."""

from alembic import op

revision = "0014"
down_revision = "0013"

_CHANGES = """
ALTER TABLE alerts ADD COLUMN tools jsonb;

CREATE TABLE release_alerts (
    project_id integer NOT NULL,
    release text NOT NULL,
    tool_name text NOT NULL,
    PRIMARY KEY (project_id, release, tool_name)
);

CREATE INDEX mcp_feedback_wishes ON mcp_feedback (project_id, issue_id, session_id)
    WHERE problem_symptom = 'unsupported';
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
