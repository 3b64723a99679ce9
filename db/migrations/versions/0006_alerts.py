"""Alert targets and their outbox."""

from alembic import op

revision = "0006"
down_revision = "0005"

_TABLES = """
CREATE TABLE alert_targets (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    url text NOT NULL,
    format text NOT NULL,
    min_severity text NOT NULL,
    secret text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    leased_until timestamptz NOT NULL DEFAULT now(),
    last_error text,
    PRIMARY KEY (project_id, id)
);

CREATE TABLE alerts (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    target_id uuid NOT NULL,
    kind text NOT NULL,
    issue_id uuid,
    digest_id uuid,
    created_at timestamptz NOT NULL DEFAULT now(),
    held boolean NOT NULL DEFAULT false,
    due_at timestamptz,
    tried_at timestamptz,
    attempts bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, id),
    FOREIGN KEY (project_id, target_id) REFERENCES alert_targets ON DELETE CASCADE
);
CREATE INDEX alerts_due ON alerts (project_id, target_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX alerts_tried ON alerts (project_id, target_id, tried_at) WHERE tried_at IS NOT NULL;
CREATE INDEX alerts_issue ON alerts (project_id, issue_id) WHERE issue_id IS NOT NULL;
CREATE INDEX alerts_digest ON alerts (project_id, digest_id) WHERE digest_id IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
