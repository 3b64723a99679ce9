"""The dashboard's sessions and sign-in links."""

from alembic import op

revision = "0005"
down_revision = "0004"

_TABLES = """
CREATE TABLE dashboard_sessions (
    digest bytea PRIMARY KEY,
    project_id integer NOT NULL,
    key_id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (project_id, key_id) REFERENCES api_keys (project_id, id) ON DELETE CASCADE
);
CREATE INDEX dashboard_sessions_key ON dashboard_sessions (project_id, key_id);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
