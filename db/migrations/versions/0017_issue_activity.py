"""Issues' events, activity, assignees and links, and what keeps their statuses in step with their reports'."""

from alembic import op

revision = "0017"
down_revision = "0016"

_CHANGES = """
ALTER TABLE issues
    ADD assignee text,
    ADD links text[] NOT NULL DEFAULT '{}',
    ADD closed_seq bigint,
    ADD auto_closed_seq bigint,
    ADD passing_from bigint;

ALTER TABLE events
    ALTER feedback_id DROP NOT NULL,
    ADD issue_id uuid,
    ADD issue_before jsonb,
    ADD issue_after jsonb,
    DROP CONSTRAINT events_kind_known,
    ADD CONSTRAINT events_kind_known CHECK (
        kind IN ('added', 'updated', 'grouped', 'deleted', 'created', 'regressed', 'merged')
    );
CREATE INDEX events_issues ON events (project_id, seq) WHERE issue_id IS NOT NULL;

CREATE TABLE issue_activity (
    project_id integer NOT NULL,
    issue_id uuid NOT NULL,
    id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    author text NOT NULL,
    kind text NOT NULL,
    text text,
    PRIMARY KEY (project_id, issue_id, id),
    FOREIGN KEY (project_id, issue_id) REFERENCES issues (project_id, id) ON DELETE CASCADE
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
