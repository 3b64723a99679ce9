"""The files that each imported record of chain data came from."""

from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    for table in ("agent_events", "ratings", "revocations", "validation_events"):
        op.execute(f"ALTER TABLE {table} ADD files text[] DEFAULT '{{-}}' NOT NULL")
