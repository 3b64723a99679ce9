"""Users' hashes, each project's scrubbing and retention, comments' authors, and the record of erasures."""

import secrets

from alembic import op

revision = "0034"
down_revision = "0033"

_CHANGES = """
ALTER TABLE projects ALTER hash_key DROP DEFAULT;
ALTER TABLE projects ADD scrub_personal_data boolean DEFAULT true NOT NULL;
ALTER TABLE projects ADD retention_days integer;
ALTER TABLE mcp_feedback ADD user_hash text;
CREATE INDEX mcp_feedback_user ON mcp_feedback (project_id, user_hash, created_at, seq) WHERE user_hash IS NOT NULL;
ALTER TABLE calls ADD user_hash text;
ALTER TABLE issues ADD user_count bigint DEFAULT 0 NOT NULL;
CREATE INDEX issues_users ON issues (project_id, user_count, number) WHERE merged_into IS NULL;
ALTER TABLE issue_activity ADD author_key_id uuid;
CREATE TABLE erasures (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    due_at timestamptz,
    hash_key bytea NOT NULL,
    user_hash text,
    phrases jsonb NOT NULL,
    PRIMARY KEY (project_id, id)
)
"""


def upgrade() -> None:
    op.execute(f"ALTER TABLE projects ADD hash_key bytea DEFAULT decode('{secrets.token_hex(32)}', 'hex') NOT NULL")
    for statement in _CHANGES.split(";"):
        op.execute(statement)
