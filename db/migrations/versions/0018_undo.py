"""Bulk changes that can be undone, and the state in which reports were imported."""

from alembic import op

revision = "0018"
down_revision = "0017"

_TABLES = """
CREATE TABLE changes (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    subject text NOT NULL,
    changed_by text NOT NULL,
    changed bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, id)
);

CREATE TABLE issue_states (
    project_id integer NOT NULL,
    change_id uuid NOT NULL,
    issue_id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    activity_before bigint NOT NULL,
    activity_after bigint NOT NULL,
    restored boolean NOT NULL DEFAULT false,
    had_open_reports boolean NOT NULL,
    status_columns jsonb NOT NULL,
    title text,
    resolved_in_release text,
    public_note text,
    assignee text,
    links text NOT NULL,
    PRIMARY KEY (project_id, change_id, issue_id),
    FOREIGN KEY (project_id, issue_id) REFERENCES issues (project_id, id) ON DELETE CASCADE
);
CREATE INDEX issue_states_issue ON issue_states (project_id, issue_id);

ALTER TABLE issues ADD COLUMN status_change_id uuid;
ALTER TABLE status_history ADD COLUMN change_id uuid;
CREATE INDEX status_history_change ON status_history (project_id, change_id, feedback_id) WHERE change_id IS NOT NULL;

-- Only an import gives a report a status or a note without a history.
INSERT INTO status_history (project_id, feedback_id, seq, changed_at, changed_by, status, resolution_notes)
SELECT project_id, id, seq, updated_at, 'import', status, resolution_notes FROM mcp_feedback f
WHERE (status <> 'new' OR resolution_notes IS NOT NULL)
    AND NOT EXISTS (SELECT FROM status_history h WHERE (h.project_id, h.feedback_id) = (f.project_id, f.id));
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
