"""OAuth grants, which are keys, and their tokens."""

from alembic import op

revision = "0019"
down_revision = "0018"

_CHANGES = """
ALTER TABLE api_keys ADD granted_by uuid, ADD oauth_grant jsonb;
CREATE TABLE oauth_tokens (
    project_id integer NOT NULL,
    key_id uuid NOT NULL,
    digest bytea NOT NULL,
    kind text NOT NULL,
    unused_digest bytea,
    scopes text[] NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, key_id, digest),
    FOREIGN KEY (project_id, key_id) REFERENCES api_keys (project_id, id) ON DELETE CASCADE
);
CREATE INDEX oauth_tokens_digest ON oauth_tokens (digest);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
