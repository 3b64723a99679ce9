"""Tallies and indexes for filtering issues by client and symptom, and sorting them by severity and recent sessions."""

from alembic import op

revision = "0016"
down_revision = "0015"

_CHANGES = """
ALTER TABLE issues ADD severity_rank smallint NOT NULL
    GENERATED ALWAYS AS (CASE severity WHEN 'low' THEN 1 WHEN 'medium' THEN 2 ELSE 3 END) STORED;
CREATE INDEX issues_severity ON issues (project_id, severity_rank, last_seen, number) WHERE merged_into IS NULL;

ALTER TABLE issue_tallies ADD days jsonb;
DELETE FROM issue_tallies WHERE kind = 'session';

WITH daily AS (
    SELECT project_id, issue_id, session_id, to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') AS day,
        count(*) AS reports
    FROM mcp_feedback WHERE issue_id IS NOT NULL GROUP BY 1, 2, 3, 4
), sessions AS (
    SELECT project_id, issue_id, session_id, sum(reports) AS reports, jsonb_object_agg(day, reports) AS days,
        max(day) AS last_day
    FROM daily GROUP BY 1, 2, 3
)
INSERT INTO issue_tallies (project_id, issue_id, kind, value, reports, days)
SELECT project_id, issue_id, 'session', session_id, reports, days FROM sessions
UNION ALL
SELECT project_id, issue_id, 'last_day', last_day, count(*), NULL FROM sessions GROUP BY 1, 2, 4;

INSERT INTO issue_tallies (project_id, issue_id, kind, value, reports)
SELECT project_id, issue_id, kind, value, count(*)
FROM mcp_feedback, LATERAL (VALUES ('client', client_type), ('symptom', problem_symptom)) AS tallied (kind, value)
WHERE issue_id IS NOT NULL AND value IS NOT NULL GROUP BY 1, 2, 3, 4;

CREATE INDEX issue_tallies_value ON issue_tallies (project_id, kind, value, issue_id)
    WHERE kind IN ('release', 'client', 'symptom', 'last_day');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_CHANGES)
