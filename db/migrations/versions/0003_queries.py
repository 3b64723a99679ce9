"""The reputation tools' cache and usage log."""

from alembic import op

revision = "0003"
down_revision = "0002"

_TABLES = """
CREATE UNLOGGED TABLE query_cache (
    cache_key text PRIMARY KEY,
    tier smallint NOT NULL,
    tool text NOT NULL,
    arguments jsonb NOT NULL,
    result json,
    expires_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX query_cache_expires ON query_cache (expires_at);

CREATE TABLE usage_logs (
    id uuid PRIMARY KEY,
    project_id integer,
    tool text NOT NULL,
    tier smallint NOT NULL,
    arguments jsonb NOT NULL,
    cost bigint NOT NULL,
    method text,
    cached boolean NOT NULL,
    error_code text,
    response_time_ms integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX usage_logs_project_created ON usage_logs (project_id, created_at);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
