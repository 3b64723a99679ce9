"""Issues, and the patterns by which reports are grouped into them."""

from alembic import op

revision = "0004"
down_revision = "0003"

_TABLES = """
CREATE SEQUENCE issue_revisions;

CREATE TABLE issues (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    number bigint NOT NULL,
    revision bigint NOT NULL,
    title text NOT NULL,
    title_source uuid,
    tool_name text,
    category text NOT NULL CONSTRAINT issues_category_known CHECK (category IN (
        'data_anomaly', 'sync_delay', 'calculation_error', 'missing_data', 'schema_change', 'tool_error', 'observation'
    )),
    status text NOT NULL CONSTRAINT issues_status_known CHECK (status IN (
        'new', 'acknowledged', 'resolved', 'dismissed'
    )),
    severity text NOT NULL CONSTRAINT issues_severity_known CHECK (severity IN ('low', 'medium', 'high')),
    count bigint NOT NULL,
    session_count bigint NOT NULL,
    first_seen timestamptz NOT NULL DEFAULT now(),
    last_seen timestamptz NOT NULL DEFAULT now(),
    regressed boolean NOT NULL DEFAULT false,
    resolved_seq bigint,
    resolved_in_release text,
    public_note text,
    merged_into uuid,
    passing_status text,
    passing_through bigint,
    passing_by text,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX issues_last_seen ON issues (project_id, last_seen, number) WHERE merged_into IS NULL;
CREATE INDEX issues_count ON issues (project_id, count, number) WHERE merged_into IS NULL;
CREATE INDEX issues_sessions ON issues (project_id, session_count, number) WHERE merged_into IS NULL;
CREATE INDEX issues_revision ON issues (project_id, revision) WHERE revision IS NOT NULL;
CREATE INDEX issues_known ON issues (project_id, last_seen) WHERE public_note IS NOT NULL;
CREATE INDEX issues_merged ON issues (project_id, merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX issues_unsettled ON issues (project_id)
    WHERE passing_status IS NOT NULL OR (merged_into IS NOT NULL AND count > 0);

CREATE TABLE issue_tallies (
    project_id integer NOT NULL,
    issue_id uuid NOT NULL,
    kind text NOT NULL,
    value text NOT NULL,
    reports bigint NOT NULL,
    PRIMARY KEY (project_id, issue_id, kind, value)
);

CREATE TABLE patterns (
    project_id integer NOT NULL,
    id bigint NOT NULL,
    issue_id uuid NOT NULL,
    key bigint NOT NULL,
    marks bigint[] NOT NULL,
    source_id uuid,
    rules_version smallint NOT NULL,
    reading bytea,
    lookup_keys bigint[] NOT NULL,
    terms integer[] NOT NULL,
    weights smallint[] NOT NULL,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX patterns_rules ON patterns (project_id, rules_version) WHERE rules_version IS NOT NULL;
CREATE INDEX patterns_terms ON patterns USING gin (terms) WITH (gin_pending_list_limit = 512);

CREATE TABLE pattern_keys (
    project_id integer NOT NULL,
    key bigint NOT NULL,
    pattern_id bigint NOT NULL,
    PRIMARY KEY (project_id, key, pattern_id)
);

CREATE TABLE pattern_members (
    project_id integer NOT NULL,
    feedback_id uuid NOT NULL,
    seq bigint NOT NULL,
    pattern_id bigint NOT NULL,
    matched_pattern_id bigint,
    rules_version smallint NOT NULL,
    rule text NOT NULL,
    PRIMARY KEY (project_id, feedback_id)
);
CREATE INDEX pattern_members_pattern ON pattern_members (project_id, pattern_id, seq) WHERE pattern_id IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
