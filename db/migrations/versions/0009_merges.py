"""Suggested merges, rejected ones, what it takes to undo a merge, and the judge's budget."""

from alembic import op

revision = "0009"
down_revision = "0008"

_TABLES = """
CREATE TABLE merge_suggestions (
    project_id integer NOT NULL,
    issue_id uuid NOT NULL,
    other_id uuid NOT NULL,
    score double precision NOT NULL,
    with_dismissed boolean NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    judge_at timestamptz DEFAULT now(),
    PRIMARY KEY (project_id, issue_id, other_id),
    FOREIGN KEY (project_id, issue_id) REFERENCES issues (project_id, id) ON DELETE CASCADE,
    FOREIGN KEY (project_id, other_id) REFERENCES issues (project_id, id) ON DELETE CASCADE
);
CREATE INDEX merge_suggestions_other ON merge_suggestions (project_id, other_id) WHERE other_id IS NOT NULL;
CREATE INDEX merge_suggestions_score ON merge_suggestions (project_id, score) WHERE score IS NOT NULL;

CREATE TABLE merge_rejections (
    project_id integer NOT NULL,
    issue_id uuid NOT NULL,
    other_id uuid NOT NULL,
    PRIMARY KEY (project_id, issue_id, other_id),
    FOREIGN KEY (project_id, issue_id) REFERENCES issues (project_id, id) ON DELETE CASCADE,
    FOREIGN KEY (project_id, other_id) REFERENCES issues (project_id, id) ON DELETE CASCADE
);
CREATE INDEX merge_rejections_other ON merge_rejections (project_id, other_id) WHERE other_id IS NOT NULL;

CREATE TABLE issue_merges (
    project_id integer NOT NULL,
    issue_id uuid NOT NULL,
    parent_id uuid NOT NULL,
    seq bigint NOT NULL,
    merged_at timestamptz,
    rule text NOT NULL,
    title text,
    title_source uuid,
    public_note text,
    gave_note boolean NOT NULL DEFAULT false,
    undoing boolean NOT NULL DEFAULT false,
    PRIMARY KEY (project_id, issue_id),
    FOREIGN KEY (project_id, issue_id) REFERENCES issues (project_id, id) ON DELETE CASCADE
);
CREATE INDEX issue_merges_undoing ON issue_merges (project_id) WHERE undoing;

CREATE TABLE judge_usage (day date PRIMARY KEY, questions integer NOT NULL);

-- Earlier merges kept no text, no time and no order, so each counts as made straight into today's target.
INSERT INTO issue_merges (project_id, issue_id, parent_id, seq, rule)
SELECT project_id, id, merged_into, last_seq, 'merged'
FROM issues JOIN event_heads USING (project_id) WHERE merged_into IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
