"""Issues' events, activity, assignees, links and agreeing statuses, and a project's repository."""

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

ALTER TABLE status_history ADD with_issue boolean NOT NULL DEFAULT false;
CREATE INDEX mcp_feedback_issue_status ON mcp_feedback (project_id, issue_id, status)
    WHERE issue_id IS NOT NULL AND content_bytes >= 0;

-- Resolving an issue resolved all its open reports, so a later change to that status came from the issue.
UPDATE issues SET closed_seq = resolved_seq WHERE resolved_seq IS NOT NULL;
UPDATE status_history h SET with_issue = true FROM mcp_feedback f, issues i
WHERE (f.project_id, f.id) = (h.project_id, h.feedback_id) AND (i.project_id, i.id) = (f.project_id, f.issue_id)
    AND h.seq > i.closed_seq AND h.status = 'resolved' AND NOT EXISTS (
        SELECT FROM status_history earlier WHERE (earlier.project_id, earlier.feedback_id) = (h.project_id, f.id)
        AND earlier.seq < h.seq AND earlier.status IN ('resolved', 'dismissed')
    );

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

CREATE TABLE repositories (project_id integer PRIMARY KEY, url text NOT NULL, kind text NOT NULL);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
