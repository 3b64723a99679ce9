"""Tool calls, their hourly rollups, and the names that those are kept by."""

from alembic import op

revision = "0010"
down_revision = "0009"

# Free space in the rollups' pages lets an update stay on its page, and so touch no index.
_TABLES = """
CREATE TABLE calls (
    project_id integer NOT NULL,
    started_at timestamptz NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    duration_ms double precision NOT NULL,
    id text COLLATE "C" NOT NULL,
    tool_name text NOT NULL,
    outcome text NOT NULL,
    session_id text COLLATE "C",
    client_type text NOT NULL,
    release text,
    trace_id text COLLATE "C",
    PRIMARY KEY (project_id, id)
);
CREATE INDEX calls_received ON calls (project_id, received_at);
CREATE INDEX calls_session ON calls (project_id, session_id, started_at) WHERE session_id IS NOT NULL;
CREATE INDEX calls_trace ON calls (project_id, trace_id) WHERE trace_id IS NOT NULL;

CREATE TABLE call_hours (
    project_id integer NOT NULL,
    release text COLLATE "C" NOT NULL,
    hour timestamptz NOT NULL,
    tool_name text COLLATE "C" NOT NULL,
    client_type text COLLATE "C" NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL,
    durations numeric NOT NULL,
    PRIMARY KEY (project_id, release, hour, tool_name, client_type)
) WITH (fillfactor = 70);

CREATE TABLE tool_hours (
    project_id integer NOT NULL,
    hour timestamptz NOT NULL,
    tool_name text COLLATE "C" NOT NULL,
    calls bigint NOT NULL,
    errors bigint NOT NULL,
    durations numeric NOT NULL,
    PRIMARY KEY (project_id, hour, tool_name)
) WITH (fillfactor = 70);

CREATE TABLE call_labels (
    project_id integer NOT NULL,
    label text NOT NULL,
    name text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    used_on date NOT NULL,
    PRIMARY KEY (project_id, label, name)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
