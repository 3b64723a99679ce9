"""Count time-outs and mistakes in the rollups.

Stored calls keep their outcomes. Most have expired, and recounting only the rest would change part of a release.
"""

from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    for table in ("call_hours", "tool_hours"):
        for column in ("timeouts", "mistakes"):
            op.execute(f"ALTER TABLE {table} ADD COLUMN {column} bigint NOT NULL DEFAULT 0")
