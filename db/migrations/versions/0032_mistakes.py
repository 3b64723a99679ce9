"""Count the mistakes among each issue's reports. No report was stored as one before."""

from alembic import op

revision = "0032"
down_revision = "0031"


def upgrade() -> None:
    op.execute("ALTER TABLE issues ADD mistake_count bigint NOT NULL DEFAULT 0")
    op.execute("""
        ALTER TABLE issues ADD mistake boolean NOT NULL
        GENERATED ALWAYS AS (mistake_count > 0 AND mistake_count = count) STORED
    """)
    op.execute("DROP INDEX issue_tallies_value")
    op.execute("""
        CREATE INDEX issue_tallies_value ON issue_tallies (project_id, kind, value, issue_id)
        WHERE kind IN ('release', 'client', 'symptom', 'failure_kind', 'last_day')
    """)
