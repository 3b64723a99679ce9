"""Projects, keys, reports, the event log and messages."""

from alembic import op

revision = "0001"
down_revision = None

_TABLES = r"""
CREATE TABLE projects (
    id serial PRIMARY KEY,
    name text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    project_id integer NOT NULL REFERENCES projects,
    id uuid NOT NULL,
    name text NOT NULL,
    digest bytea NOT NULL UNIQUE,
    scopes text[] NOT NULL,
    source text,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz,
    PRIMARY KEY (project_id, id)
);

CREATE TABLE mcp_feedback (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    seq bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    observed_at timestamptz,
    issue_id uuid,
    category text NOT NULL CONSTRAINT mcp_feedback_category_known CHECK (category IN (
        'data_anomaly', 'sync_delay', 'calculation_error', 'missing_data', 'schema_change', 'tool_error', 'observation'
    )),
    severity text NOT NULL CONSTRAINT mcp_feedback_severity_known CHECK (severity IN ('low', 'medium', 'high')),
    severity_rank smallint NOT NULL GENERATED ALWAYS AS (
        CASE severity WHEN 'low' THEN 1 WHEN 'medium' THEN 2 ELSE 3 END
    ) STORED,
    status text NOT NULL CONSTRAINT mcp_feedback_status_known CHECK (
        status IN ('new', 'acknowledged', 'resolved', 'dismissed')
    ),
    session_id text NOT NULL,
    client_type text NOT NULL,
    ticker text,
    portfolio_name text,
    tool_name text,
    release text,
    description text NOT NULL,
    observed_value jsonb,
    expected_value jsonb,
    context jsonb NOT NULL,
    repairs text[] NOT NULL,
    resolution_notes text,
    words tsvector NOT NULL GENERATED ALWAYS AS (
        to_tsvector('simple', regexp_replace(left(description, 20000), '[!-/\x3a-@[-`{-~]+', ' ', 'g'))
    ) STORED,
    PRIMARY KEY (project_id, id)
);
CREATE INDEX mcp_feedback_created ON mcp_feedback (project_id, created_at, seq);
CREATE INDEX mcp_feedback_status ON mcp_feedback (project_id, status, created_at, seq);
CREATE INDEX mcp_feedback_severity ON mcp_feedback (project_id, severity_rank, created_at, seq);
CREATE INDEX mcp_feedback_category ON mcp_feedback (project_id, category, created_at, seq);
CREATE INDEX mcp_feedback_session ON mcp_feedback (project_id, session_id, created_at, seq);
CREATE INDEX mcp_feedback_client ON mcp_feedback (project_id, client_type, created_at, seq);
CREATE INDEX mcp_feedback_ticker ON mcp_feedback (project_id, upper(ticker), created_at, seq) WHERE ticker IS NOT NULL;
CREATE INDEX mcp_feedback_portfolio ON mcp_feedback (project_id, portfolio_name, created_at, seq)
    WHERE portfolio_name IS NOT NULL;
CREATE INDEX mcp_feedback_tool ON mcp_feedback (project_id, tool_name, created_at, seq) WHERE tool_name IS NOT NULL;
CREATE INDEX mcp_feedback_release ON mcp_feedback (project_id, release, created_at, seq) WHERE release IS NOT NULL;
CREATE INDEX mcp_feedback_issue ON mcp_feedback (project_id, issue_id, created_at, seq) WHERE issue_id IS NOT NULL;
CREATE INDEX mcp_feedback_kind ON mcp_feedback (project_id, category, severity_rank, status, created_at, seq);
CREATE INDEX mcp_feedback_words ON mcp_feedback USING gin (words);
CREATE INDEX mcp_feedback_context ON mcp_feedback USING gin (context jsonb_path_ops) WHERE context <> '{}';

CREATE TABLE status_history (
    project_id integer NOT NULL,
    feedback_id uuid NOT NULL,
    seq bigint NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now(),
    changed_by text NOT NULL,
    status text NOT NULL,
    resolution_notes text,
    PRIMARY KEY (project_id, feedback_id, seq)
);

CREATE TABLE feedback_counts (
    project_id integer NOT NULL,
    status text NOT NULL,
    severity text NOT NULL,
    category text NOT NULL,
    reports bigint NOT NULL,
    PRIMARY KEY (project_id, status, severity, category)
) WITH (fillfactor = 50);

CREATE TABLE feedback_hours (
    project_id integer NOT NULL,
    hour timestamptz NOT NULL,
    severity text NOT NULL,
    reports bigint NOT NULL,
    PRIMARY KEY (project_id, hour, severity)
);

CREATE TABLE idempotency_keys (
    project_id integer NOT NULL,
    digest bytea NOT NULL,
    feedback_id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, digest)
);
CREATE INDEX idempotency_keys_created ON idempotency_keys (project_id, created_at);

CREATE TABLE event_heads (
    project_id integer PRIMARY KEY,
    epoch bigint NOT NULL,
    last_seq bigint NOT NULL DEFAULT 0,
    pruned_through bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE events (
    project_id integer NOT NULL,
    seq bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    feedback_id uuid NOT NULL,
    imported boolean NOT NULL DEFAULT false,
    kind text NOT NULL CONSTRAINT events_kind_known CHECK (kind IN ('added', 'updated', 'grouped', 'deleted')),
    status_before text,
    status_after text,
    PRIMARY KEY (project_id, seq)
);

CREATE TABLE event_readers (
    project_id integer NOT NULL,
    name text NOT NULL,
    read_through bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (project_id, name)
);

CREATE TABLE messages (
    project_id integer NOT NULL,
    id uuid NOT NULL,
    message text NOT NULL,
    name text,
    topic text,
    email text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, id)
);
CREATE INDEX messages_created ON messages (project_id, created_at, id);

CREATE TABLE message_senders (
    project_id integer NOT NULL,
    address text NOT NULL,
    sent_at timestamptz[] NOT NULL,
    PRIMARY KEY (project_id, address)
);

INSERT INTO projects (name) VALUES ('default');
INSERT INTO event_heads (project_id, epoch) SELECT id, floor(random() * 1e15) FROM projects;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
